# CPDRN on Texas with half the labels known, and the default settings.
model:
  class_path: CPDRN
data:
  class_path: Benchmark
  init_args:
    name: Texas
    root: data/pyg
    known_share: 0.5

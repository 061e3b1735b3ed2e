# BRWCD on Cora, with the default settings.
model:
  class_path: BRWCD
  init_args:
    num_clusters: 7
data:
  class_path: Citation
  init_args:
    name: Cora
    root: data/pyg

# DANEP on CiteSeer, with the default settings.
model:
  class_path: DANEP
  init_args:
    num_clusters: 6
data:
  class_path: Citation
  init_args:
    name: CiteSeer
    root: data/pyg

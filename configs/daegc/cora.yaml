# DAEGC on Cora, with the default settings.
model:
  class_path: DAEGC
  init_args:
    num_clusters: 7
data:
  class_path: Citation
  init_args:
    name: Cora
    root: data/pyg

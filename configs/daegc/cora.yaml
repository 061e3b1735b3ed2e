# DAEGC on Cora, as in the paper.
model:
  class_path: DAEGC
  init_args:
    num_clusters: 7
    preset: paper
data:
  class_path: Citation
  init_args:
    name: Cora
    root: data/pyg

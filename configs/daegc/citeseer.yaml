# DAEGC on CiteSeer, as in the paper.
model:
  class_path: DAEGC
  init_args:
    num_clusters: 6
    preset: paper
data:
  class_path: Citation
  init_args:
    name: CiteSeer
    root: data/pyg

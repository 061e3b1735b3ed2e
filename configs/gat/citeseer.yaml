# GAT on CiteSeer. The defaults are the paper's settings.
model:
  class_path: GAT
data:
  class_path: Citation
  init_args:
    name: CiteSeer
    root: data/pyg

# GAT on Cora. The defaults are the paper's settings.
model:
  class_path: GAT
data:
  class_path: Citation
  init_args:
    name: Cora
    root: data/pyg

# GAT on Cora, with the paper's settings.
model:
  class_path: GAT
  init_args:
    preset: paper
data:
  class_path: Citation
  init_args:
    name: Cora
    root: data/pyg

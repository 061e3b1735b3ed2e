# GAT on CiteSeer, with the paper's settings.
model:
  class_path: GAT
  init_args:
    preset: paper
data:
  class_path: Citation
  init_args:
    name: CiteSeer
    root: data/pyg

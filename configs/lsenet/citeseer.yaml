# LSEnet on CiteSeer, with the default settings and no cluster count.
model:
  class_path: LSEnet
data:
  class_path: Citation
  init_args:
    name: CiteSeer
    root: data/pyg

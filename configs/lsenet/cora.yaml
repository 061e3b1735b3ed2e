# LSEnet on Cora, with the default settings and no cluster count.
model:
  class_path: LSEnet
data:
  class_path: Citation
  init_args:
    name: Cora
    root: data/pyg

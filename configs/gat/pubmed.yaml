# GAT on PubMed.
model:
  class_path: GAT
  init_args:
    output_heads: 8  # the paper's
    lr: 0.01  # the paper's
    weight_decay: 0.0005  # tuned against labels; the paper has 0.001
data:
  class_path: Citation
  init_args:
    name: PubMed
    root: data/pyg

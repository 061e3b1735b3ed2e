# GAT on PubMed, with the paper's settings but for the decay.
model:
  class_path: GAT
  init_args:
    preset: paper
    output_heads: 8
    lr: 0.01
    weight_decay: 0.0005  # tuned against labels; the paper has 0.001
data:
  class_path: Citation
  init_args:
    name: PubMed
    root: data/pyg

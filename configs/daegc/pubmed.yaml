# DAEGC on PubMed.
model:
  class_path: DAEGC
  init_args:
    num_clusters: 3
    preset: paper
data:
  class_path: Citation
  init_args:
    name: PubMed
    root: data/pyg
trainer:
  max_epochs: 50  # tuned against labels

# DAEGC on PubMed, with the default settings.
model:
  class_path: DAEGC
  init_args:
    num_clusters: 3
data:
  class_path: Citation
  init_args:
    name: PubMed
    root: data/pyg

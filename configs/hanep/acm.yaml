# HANEP on HeCo's ACM, with the default settings. docs/results.md says where the tables come from.
model:
  class_path: HANEP
  init_args:
    num_clusters: 3
data:
  class_path: HeteroFiles
  init_args:
    path: data/tables/acm_hetero

# HANEP on HeCo's DBLP, with the default settings. docs/results.md says where the tables come from.
model:
  class_path: HANEP
  init_args:
    num_clusters: 4
data:
  class_path: HeteroFiles
  init_args:
    path: data/tables/dblp_hetero

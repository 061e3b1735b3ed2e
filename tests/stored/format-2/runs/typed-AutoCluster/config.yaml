seed_everything: 1
model:
  class_path: AutoCluster
  init_args:
    num_clusters: 3
    resolution: 1.0
    previous: null
data:
  class_path: HeteroFiles
  init_args:
    path: graphs/typed
    target: null
    metapaths: null
    split: null
    known_share: null
    link_holdout: null
    holdout_by: random
    batch_size: null
    nodes_per_epoch: null
    num_workers: null
    label: null
    ignore: null
    use: null
    categorical: null
    encoding: utf-8
    decimal: null
    text_model: null
    name_column: null
    rules: 2
trainer:
  accelerator: cpu
  devices: 1
  enable_progress_bar: false
  max_epochs: 1

seed_everything: 1
model:
  class_path: AutoCluster
  init_args:
    num_clusters: 3
    resolution: 1.0
    previous: null
data:
  class_path: Files
  init_args:
    edges: null
    nodes: null
    features: null
    splits: null
    path: graphs/columns
    split: null
    known_share: null
    link_holdout: null
    holdout_by: random
    batch_size: null
    nodes_per_epoch: null
    num_workers: null
    label: null
    ignore: member
    use: null
    categorical: null
    encoding: utf-8
    decimal: null
    text_model: null
    name_column: null
    rules: 2
    target_nodes: null
    id_column: null
    source_column: null
    target_column: null
    weight_column: null
    time_column: null
    since: null
    until: null
    directed: null
    repeats: count
    bipartite: null
    unknown_ids: add
    layout: null
    header: null
    known: null
    truth: null
    gda: false
trainer:
  accelerator: cpu
  devices: 1
  enable_progress_bar: false
  max_epochs: 1

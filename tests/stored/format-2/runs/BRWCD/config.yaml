seed_everything: 1
model:
  class_path: BRWCD
  init_args:
    num_clusters: 3
    attribute_share: 0.5
    hub_bias: 15.0
    window: 5
    rank: 8
    form: auto
    landmarks: 2048
data:
  class_path: Files
  init_args:
    edges: null
    nodes: null
    features: null
    splits: null
    path: graphs/numbers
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

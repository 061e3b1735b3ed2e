seed_everything: 1
model:
  class_path: LSEnet
  init_args:
    num_clusters: null
    width: null
    height: 2
    branching: 4
    in_channels: 5
    hidden_channels: 6
    dropout: 0.1
    temperature: 1.0
    augment_weight: 3.0
    neighbours: 4
    smoothing_hops: 4
    agreement: true
    self_weight: 0.5
    form: auto
    pretrain_epochs: 4
    lr: 0.003
    weight_decay: 0.0
    patience: 50
    fanout: 5
data:
  class_path: Planted
  init_args:
    num_nodes: 40
    num_blocks: 3
    degree: 10.0
    num_features: 4
    homophily: 0.7
    signal: 1.5
    graph_seed: 0
    split: null
    known_share: null
    link_holdout: null
    holdout_by: random
    batch_size: null
    nodes_per_epoch: null
    num_workers: null
trainer:
  accelerator: cpu
  devices: 1
  enable_progress_bar: false
  max_epochs: 11

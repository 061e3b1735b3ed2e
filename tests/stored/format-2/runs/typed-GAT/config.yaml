seed_everything: 1
model:
  class_path: GAT
  init_args:
    hidden_channels: 6
    heads: 2
    num_layers: 2
    output_heads: 1
    dropout: 0.6
    v2: false
    skip: false
    normalize: null
    lr: 0.01
    weight_decay: null
    patience: 50
    fanout: 15
    self_weight: null
    head_dropout: false
    refit: null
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
  max_epochs: 21

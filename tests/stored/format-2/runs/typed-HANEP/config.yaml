seed_everything: 1
model:
  class_path: HANEP
  init_args:
    num_clusters: 3
    steps: 10
    continuation: 0.98
    form: auto
    regions: 512
    hidden_channels: 6
    out_channels: 4
    pair_weight: 0.04
    lr: 0.001
    components: 8
    pair_temperature: null
    neighbours: 4
    attributes: true
    smoothing_hops: 3
    weigh_views: true
    ppmi: true
data:
  class_path: HeteroFiles
  init_args:
    path: graphs/typed
    target: null
    metapaths: null
    split: null
    known_share: null
    link_holdout: 0.1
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
  max_epochs: 5

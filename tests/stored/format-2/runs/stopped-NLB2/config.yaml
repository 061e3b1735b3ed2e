seed_everything: 1
model:
  class_path: NLB2
  init_args:
    inference: relaxation
    start: zero
    annealing: 0.99
    tolerance: 1.0e-06
    burn_in: 100
    count_walks: false
    refit: null
    inverse_penalty: 10.0
data:
  class_path: Files
  init_args:
    edges: null
    nodes: null
    features: null
    splits: null
    path: graphs/numbers
    split: null
    known_share: 0.4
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
  max_epochs: 16

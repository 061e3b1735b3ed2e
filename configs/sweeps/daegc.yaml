# wandb sweep configs/sweeps/daegc.yaml. The objective uses no labels.
method: random
run_cap: 30
metric: {name: graph/modularity, goal: maximize}
parameters:
  model.pretrain_epochs: {values: [20, 30, 50]}
  model.cluster_weight: {values: [1.0, 10.0, 100.0]}
  model.lr: {distribution: log_uniform_values, min: 0.001, max: 0.01}
command: [nodelight, fit, --config, configs/daegc/cora.yaml, --wandb, nodelight, "${args}"]

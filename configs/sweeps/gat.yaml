# wandb sweep configs/sweeps/gat.yaml. The objective uses validation labels alone.
method: random
run_cap: 30
metric: {name: val/acc, goal: maximize}
parameters:
  model.heads: {values: [4, 8]}
  model.dropout: {min: 0.3, max: 0.8}
  model.weight_decay: {distribution: log_uniform_values, min: 0.0001, max: 0.005}
command: [nodelight, fit, --config, configs/gat/cora.yaml, --wandb, nodelight, "${args}"]

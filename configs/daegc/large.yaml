# DAEGC for graphs of a million nodes or more, from whichever --data you give. Set --model.num_clusters.
# An epoch here is ten sampled batches, so training costs the same at any size. The settings are guesses.
model:
  class_path: DAEGC
  init_args:
    num_clusters: 20
    hidden_channels: 128
    pretrain_epochs: 4
    update_every: 4
    posterior_targets: false  # They need about 50 steps, and more passes over the whole graph.
data:
  class_path: Planted
  init_args:
    num_nodes: 1000000
    num_blocks: 20
    batch_size: 4096
    nodes_per_epoch: 40960
trainer:
  max_epochs: 12

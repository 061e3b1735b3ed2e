# Two machines of four GPUs, under torchrun or SLURM. See docs/scale.md.
trainer:
  accelerator: cuda
  devices: 4
  num_nodes: 2
  strategy: ddp

# Every GPU of this machine. Add --data.batch_size, or each will repeat the same work.
trainer:
  accelerator: cuda
  devices: -1
  strategy: ddp

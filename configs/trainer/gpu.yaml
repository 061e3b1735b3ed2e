# One GPU, in mixed precision. Sparse and hyperbolic parts stay in float32.
trainer:
  accelerator: cuda
  devices: 1
  precision: bf16-mixed

"""Layers and losses: plain PyTorch on tensors."""

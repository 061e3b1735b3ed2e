"""Methods that train any network written in PyTorch Geometric's way."""

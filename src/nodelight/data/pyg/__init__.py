"""PyTorch Geometric's graphs and data sets, and OGB's folders. PyG itself is imported only when one is read."""

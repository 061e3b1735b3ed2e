"""Sparse maths with no parameters. Everything runs on the device where its input lives.

Shapes: N nodes, E stored entries, F features, D embedding width, K clusters, C classes, H heads.

The public names are in ``public``, so that the modules that work on NumPy's arrays can be imported without torch.
"""

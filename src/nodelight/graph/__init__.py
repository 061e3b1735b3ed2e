"""Sparse maths with no parameters. Everything runs on the device where its input lives.

Shapes: N nodes, E stored entries, F features, D embedding width, K clusters, C classes, H heads.
"""

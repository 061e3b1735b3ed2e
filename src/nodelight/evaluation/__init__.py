"""Scores, and the protocols that judge an embedding."""

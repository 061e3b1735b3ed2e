"""The names of this package that ``nodelight`` offers."""

from nodelight.graph.attributed import Graph, undirected
from nodelight.graph.entropy import differentiable_entropy, structural_entropy
from nodelight.linalg.csr import Csr

__all__ = ["Csr", "Graph", "differentiable_entropy", "structural_entropy", "undirected"]

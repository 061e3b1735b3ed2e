"""Datamodules, and the readers, feature encoding and splits behind them."""

from nodelight.data.base import GraphData
from nodelight.data.benchmarks import Benchmark, Citation, Heterogeneous
from nodelight.data.memory import InMemory
from nodelight.data.own import Files, HeteroFiles
from nodelight.data.planted import Planted

__all__ = ["Benchmark", "Citation", "Files", "GraphData", "HeteroFiles", "Heterogeneous", "InMemory", "Planted"]

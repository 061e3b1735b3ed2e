"""Datamodules, and the feature encoding and loaders behind them."""

from nodelight.data.base import GraphData
from nodelight.data.database import Database
from nodelight.data.memory import InMemory
from nodelight.data.own import Files, HeteroFiles
from nodelight.data.planted import Planted
from nodelight.data.pyg.benchmarks import Benchmark, Citation, Heterogeneous
from nodelight.data.pyg.datamodule import PyG
from nodelight.io.edge_table import EdgeTable
from nodelight.io.graph_tables import GraphTables
from nodelight.io.target import Target

__all__ = [
    "Benchmark",
    "Citation",
    "Database",
    "EdgeTable",
    "Files",
    "GraphData",
    "GraphTables",
    "HeteroFiles",
    "Heterogeneous",
    "InMemory",
    "Planted",
    "PyG",
    "Target",
]

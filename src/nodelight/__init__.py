"""nodelight finds communities, embeddings and missing labels in attributed graphs."""

from nodelight.data import Benchmark, Citation, Files, GraphData, Heterogeneous, HeteroFiles, InMemory, Planted
from nodelight.engine import Result, fit, load
from nodelight.errors import InputError, TrainingError
from nodelight.methods import *

"""What a run keeps of its graph and its model, so that ``links`` needs nothing outside the run's folder."""

from nodelight.linalg.csr import entries
from nodelight.runs.features import RunFeatures
from nodelight.tasks.base import Task
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.links.task import LinkTask, ScoredLinks, zero_pairs
from nodelight.tasks.prediction import Prediction
from nodelight.tasks.tensors import as_matrix

MAX_ENTRIES = 2**26


def run_features(dataset: Dataset, task: Task, prediction: Prediction) -> RunFeatures:
    """Take them from a run's dataset. Very many features are kept only for a links run, whose trees need them."""
    graph, held_out = dataset.graph, dataset.held_out
    kept = graph.x is not None and (isinstance(task, LinkTask) or entries(graph.x).numel() <= MAX_ENTRIES)
    features = RunFeatures(as_matrix(graph.x), dataset.feature_names, graph.columns) if kept else RunFeatures()
    if held_out is not None and held_out.members is None:
        features.hidden, features.hidden_by_time = held_out.edges.numpy(), held_out.by_time
        features.hidden_relation = None if held_out.relation is None else held_out.relation.numpy()
        features.shown = None if held_out.shown is None else held_out.shown.numpy()
    features.zero_pairs = zero_pairs(dataset)
    features.ranker = prediction.ranker if isinstance(prediction, ScoredLinks) else None
    return features

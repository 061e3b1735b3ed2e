"""The summary of a dataset that opens every run."""

from nodelight.io.database.forecast_tables import ForecastTables
from nodelight.io.summary import Summary, split_sentence
from nodelight.tasks.dataset import Dataset


def summarize(dataset: Dataset, brief: bool = False) -> list[str]:
    """Return lines that describe the graph. The brief form opens every run, and the full one is ``inspect``."""
    graph, held_out = dataset.graph, dataset.held_out
    if isinstance(dataset.source, ForecastTables):
        return dataset.source.lines(brief)
    return Summary(
        dataset.source,
        graph.adj.to_scipy(),
        dataset.encoding,
        len(dataset.feature_names),
        None if graph.y is None else graph.y.numpy(),
        dataset.class_names,
        describe_split(dataset),
        0 if held_out is None else held_out.edges.shape[1],
        dataset.components,
    ).lines(brief)


def describe_split(dataset: Dataset) -> str:
    """Return how the labels were split, and the size of each part."""
    return split_sentence(dataset.split_description, {part: len(nodes) for part, nodes in dataset.parts.items()})

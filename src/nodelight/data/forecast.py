"""From the examples of a forecast to a ``Dataset``. They come encoded and split by date, so little is left to do."""

from dataclasses import replace
from typing import Any

import torch
import xxhash

from nodelight.data.schema import Schema, TrainingSplit
from nodelight.errors import InputError
from nodelight.graph.attributed import Timeline
from nodelight.graph.columns import FeatureColumn
from nodelight.graph.sizes import Sizes
from nodelight.io.database.forecast_tables import ForecastTables
from nodelight.io.edge_table import EdgeTable
from nodelight.io.graph_tables import TEST
from nodelight.tasks.base import Task
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.splits import members
from nodelight.tasks.tensors import as_graph


def assemble_forecast(
    source: ForecastTables, task: Task, selection: dict[str, Any], seed: int, schema: Schema | None
) -> tuple[Dataset, Schema]:
    """Return the dataset and its schema: a trained model's, or one made from these examples."""
    _check(source, task, selection)
    examples, names, values = source.examples, list(source.plan.features), source.nodes.matrix
    assert isinstance(source.edges, EdgeTable)
    digest = xxhash.xxh3_128(values)  # type: ignore[arg-type]
    digest.update(examples.dates.tobytes())
    digest.update(source.nodes.id_hashes.tobytes())
    is_new = schema is not None and schema.fingerprint != digest.hexdigest()
    is_any = (source.plan.forecast or "").startswith("any")
    y, class_names = task.targets(source, schema.class_names if schema else ["false", "true"] * is_any)
    if y is not None and y.dim() > 1:
        raise InputError("An example takes one label. If the labels are not lists, say --data.categorical label.")
    arrays = examples.dates, source.groups, source.past.rates
    time, group, rates = (torch.tensor(array, device="cpu") for array in arrays)
    graph = replace(
        as_graph(source.edges, None),
        x=torch.from_numpy(values),
        columns=[FeatureColumn(name, "number", slice(place, place + 1)) for place, name in enumerate(names)],
        y=y,
        y_all=y if task.supervised and examples.is_default_split and not is_new else None,
        num_classes=len(class_names),
        timeline=Timeline(time, group, rates, source.past.rate_features),
    )
    columns = [{"name": name, "kind": "number", "shift": 0.0, "scale": 1.0, "blank": 0.0} for name in names]
    encoding = schema.encoding if schema else {"columns": columns, "matrix": None, "sparse": False}
    dataset = Dataset(source, graph, names, class_names, encoding, schema.seed if schema else seed, is_new=is_new)
    dataset.split_description = "by date" if examples.is_default_split else "as the examples say"
    dataset.is_default_split, parts, chosen = examples.is_default_split, examples.parts.copy(), None
    if y is not None:
        if is_new:  # Only what lies after all that the model has learned from can test it.
            parts[:] = -1
            parts[task.is_known(y).numpy() & (examples.dates >= source.plan.at)] = TEST
            dataset.split_description = "only examples that are later than all of training's are tested"
        dataset.parts, chosen = members(parts), TrainingSplit.of(parts, y)
        dataset.same_split = schema is None or schema.training_split == chosen
    if schema is None:
        sizes = Sizes.of(graph, task.supervised)
        schema = Schema(digest.hexdigest(), encoding, class_names, source.columns, selection, seed, sizes, chosen)
    return dataset, schema


def _check(source: ForecastTables, task: Task, selection: dict[str, Any]) -> None:
    for name in ("split", "known_share", "link_holdout"):
        if selection[name] is not None:
            raise InputError(f"A forecast is tested on its latest examples, so --data.{name} does not apply.")
    forecast = source.plan.forecast
    wanted = {"classification": "AutoClassify", "regression": "AutoRegress"}
    if forecast:
        del wanted["regression" if forecast.startswith("any") else "classification"]
    if task.name not in (*wanted, "embedding"):  # A datamodule that is only looked at is loaded for an embedding.
        raise InputError(
            f"To foresee {forecast or 'the labels of examples'}, say --model {' or '.join(wanted.values())}."
        )

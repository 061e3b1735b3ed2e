"""``Result.explain``: giving a finished run's method its graph again, so that it can be put to trials."""

import copy
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from nodelight.data import GraphData
from nodelight.errors import InputError
from nodelight.methods.attachment import Attachment
from nodelight.methods.base import AnyMethod
from nodelight.runs.reasons.explainer import Explainer
from nodelight.runs.saved import Outputs
from nodelight.tasks.dataset import id_keys
from nodelight.tasks.tensors import as_features


def explainer_of(outputs: Outputs, trained: AnyMethod, own_data: Callable[[], GraphData]) -> Explainer:
    """Read the run's graph again. If it is gone or has changed, a plain graph is taken from the run's own files."""
    if not {"cluster", "label", "value"} & set(outputs.predictions):
        raise InputError(
            f"{outputs.info['method']} gave no label, number or cluster to explain. "
            "links --for gives the reasons for a node's links, and similar its nearest nodes."
        )
    method, features = copy.copy(trained), outputs.features
    method.notes = list(outputs.info["notes"])  # It repeats none of them.
    try:
        data = own_data()
        method.attach(data, training=False)
        if method.on_new_graph and outputs.info["command"] == "fit":
            raise InputError("The graph has changed since this run, whose folder does not hold all of it. Fit again.")
        names, source = data.dataset.feature_names, data.dataset.source
    except InputError:
        is_forecast = "past" in method.state.get("forecast", method.state)
        lacks_features = features.x is None and method.sizes.has_attributes
        if method.sizes.kinds or is_forecast or lacks_features or not method.tags.inductive:
            raise
        keys, names, source = id_keys(outputs.directory.keys), features.names, None
        x = None if features.x is None else as_features(features.x)
        method._attached = Attachment(replace(outputs.graph, x=x, columns=features.columns, node_keys=keys))
    prediction = method.predict_graph(quiet=True)
    if "cluster" in outputs.predictions:
        prediction = replace(prediction, clusters=torch.from_numpy(np.array(outputs.predictions["cluster"], np.int64)))
    return Explainer(outputs, method, prediction, names, source)


def reasons_table(explainer: Explainer, node: str, count: int) -> pd.DataFrame:
    """Return the strongest reasons for one node's answer. Of a forecast's examples with one id, the last is taken."""
    directory = explainer.outputs.directory
    same = np.flatnonzero(directory.keys == node)
    place = int(same[-1]) if len(same) else directory.find(node)
    reasons = explainer.reasons(np.array([place]), count, with_words=True)[place]
    return pd.DataFrame(reasons, columns=["reason", "weight"]).astype({"reason": "str", "weight": float})

"""From format 1 to 2: the papers' methods have new defaults, and an old run keeps the form that it was trained in."""

import re
from typing import Any

# The values at which the new settings change nothing.
DAEGC = {"main_directions": False, "self_weight": 0.0, "edge_weight": 0.0}
AGRWNC = {"smoothing_hops": None}
LSENET = {"in_channels": 32, "agreement": False, "self_weight": 0.0}

VOTES = re.compile(r"(leaves|assigners)\.\d+\.vote\.1\.bias")
"""LSEnet has one of these for each level, from the leaves up."""


def pin_settings(checkpoint: dict[str, Any]) -> None:
    """A user's subclass has another name, and may hide its settings, so a method is known by its weights."""
    weights, saved = checkpoint["state_dict"], checkpoint["nodelight"]
    if "encoder.0.attention" in weights and "centers" in weights:
        saved["pinned"] = DAEGC | {"out_channels": weights["centers"].shape[1]}
    if "transform" in weights and "centers" in weights and "embedding" in weights["_extra_state"]["state"]:
        saved["pinned"] = dict(AGRWNC)
    if widths := [len(bias) for name, bias in weights.items() if VOTES.fullmatch(name)]:
        saved["pinned"] = LSENET | {"width": widths[-1]}


def add_settings(config: dict[str, Any]) -> None:
    """A run's config states every setting, so one of format 1 has the old ones and lacks the new."""
    model = config.get("model")
    settings = model.get("init_args") if isinstance(model, dict) else None
    if not isinstance(model, dict) or not isinstance(settings, dict):
        return
    if {"neighbourhood", "cluster_lr", "fanout", "update_every", "tfidf"} <= set(settings):
        model["init_args"] = DAEGC | settings
    if {"attribute_stay", "attribute_neighbours", "hub_bias", "landmarks", "update_every"} <= set(settings):
        model["init_args"] = AGRWNC | settings
    is_lsenet = {"width", "branching", "augment_weight", "neighbours", "patience"} <= set(settings)
    if is_lsenet and "agreement" not in settings:
        width = settings["width"] or (None if settings.get("num_clusters") else 10)
        model["init_args"] = LSENET | settings | {"width": width}


CHECKPOINT_STEPS = [pin_settings]
CONFIG_STEPS = [add_settings]

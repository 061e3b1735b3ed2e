"""From format 2 to 3: self-training has posterior targets, and an old run keeps the form that it was trained in."""

from typing import Any

from nodelight.compat.v2_paper_methods import VOTES

BEFORE = {"posterior_targets": False}
STATED = (
    {"neighbourhood", "cluster_lr", "fanout", "update_every", "tfidf"},
    {"attribute_stay", "attribute_neighbours", "hub_bias", "landmarks", "update_every"},
    {"width", "branching", "augment_weight", "neighbours", "patience"},
)
"""Some of the settings that a run's config states for DAEGC, for AGRWNC and for LSEnet."""


def pin_settings(checkpoint: dict[str, Any]) -> None:
    """A user's subclass has another name, and may hide its settings, so a method is known by its weights."""
    weights, saved = checkpoint["state_dict"], checkpoint["nodelight"]
    if "centers" in weights or any(VOTES.fullmatch(name) for name in weights):
        saved["pinned"] = saved.get("pinned", {}) | BEFORE
    if weights["_extra_state"]["state"].pop("keeps_numbers", False):  # A run that began in format 1.
        saved["pinned"] = saved.get("pinned", {}) | {"numbers_by_size": False}


def add_settings(config: dict[str, Any]) -> None:
    """A run's config states every setting, so one of an earlier format has the old ones and lacks the new."""
    model = config.get("model")
    settings = model.get("init_args") if isinstance(model, dict) else None
    if isinstance(settings, dict) and any(names <= set(settings) for names in STATED):
        config["model"]["init_args"] = BEFORE | settings


CHECKPOINT_STEPS = [pin_settings]
CONFIG_STEPS = [add_settings]

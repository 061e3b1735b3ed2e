"""From format 1 to 2: GAT, CDRN, NLB and NLB2 have new defaults. An old run keeps the form that it had."""

from typing import Any

GAT = {"self_weight": 0.0, "head_dropout": True, "refit": False}
"""The values at which the new settings change nothing."""


def pin_gat(checkpoint: dict[str, Any]) -> None:
    """A user's subclass has another name, and may hide its settings, so GAT is known by its weights."""
    saved = checkpoint["nodelight"]
    if {"network.0.attention", "network.0.weight", "network.0.bias"} <= set(checkpoint["state_dict"]):
        saved["pinned"] = GAT | {"normalize": saved["model"]["init_args"].get("normalize", True)}


def pin_relational(checkpoint: dict[str, Any]) -> None:
    """None was ever refitted. The pin does nothing to those that have no such setting."""
    if "annealing" in checkpoint["nodelight"]["model"]["init_args"]:
        checkpoint["nodelight"]["pinned"] = {"refit": False}


def add_settings(config: dict[str, Any]) -> None:
    """A run's config states every setting, so one of format 1 has the old ones and lacks the new."""
    model = config.get("model")
    settings = model.get("init_args") if isinstance(model, dict) else None
    if not isinstance(model, dict) or not isinstance(settings, dict):
        return
    if {"heads", "output_heads", "v2", "skip", "normalize", "patience", "fanout"} <= set(settings):
        model["init_args"] = GAT | settings
    refits = str(model.get("class_path")).rpartition(".")[2] in ("CDRN", "NLB", "NLB2")
    if refits and {"inference", "start", "annealing", "tolerance", "burn_in", "count_walks"} <= set(settings):
        model["init_args"] = {"refit": False} | settings


CHECKPOINT_STEPS = [pin_gat, pin_relational]
CONFIG_STEPS = [add_settings]

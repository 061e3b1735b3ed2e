"""From format 2 to 3: GAT now fits a second time from every label. An old run goes on with its one fit."""

from typing import Any

ONE_FIT = {"all_labels": False}


def pin_settings(checkpoint: dict[str, Any]) -> None:
    """A user's subclass has another name, so GAT is known by its weights."""
    if {"network.0.attention", "network.0.weight", "network.0.bias"} <= set(checkpoint["state_dict"]):
        checkpoint["nodelight"]["pinned"] = checkpoint["nodelight"].get("pinned", {}) | ONE_FIT


def add_settings(config: dict[str, Any]) -> None:
    """A run's config states every setting, so an old one has these and lacks the new one."""
    model = config.get("model")
    settings = model.get("init_args") if isinstance(model, dict) else None
    if isinstance(settings, dict) and {"heads", "output_heads", "v2", "skip", "normalize", "fanout"} <= set(settings):
        config["model"]["init_args"] = ONE_FIT | settings


CHECKPOINT_STEPS = [pin_settings]
CONFIG_STEPS = [add_settings]

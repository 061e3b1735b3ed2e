"""From format 2 to 3: NBC2 now reads first-order neighbours too, and an old run goes on without them."""

from typing import Any

SECOND_ORDER_ONLY = {"first_order_weight": 0.0, "second_order_weight": 1.0}


def pin_settings(checkpoint: dict[str, Any]) -> None:
    """A user's subclass has another name, so every relational run is pinned. Only NBC2 has these settings."""
    if {"known_nodes", "beliefs"} <= set(checkpoint["state_dict"]["_extra_state"]["state"]):
        checkpoint["nodelight"]["pinned"] = checkpoint["nodelight"].get("pinned", {}) | SECOND_ORDER_ONLY


def add_settings(config: dict[str, Any]) -> None:
    """A run's config states every setting, so an old one is known by having exactly these."""
    model = config.get("model")
    if isinstance(model, dict) and str(model.get("class_path")).rpartition(".")[2] == "NBC2":
        settings = model.get("init_args") or {}
        if set(settings) == {"inference", "start", "annealing", "tolerance", "burn_in", "count_walks"}:
            model["init_args"] = settings | SECOND_ORDER_ONLY


CHECKPOINT_STEPS = [pin_settings]
CONFIG_STEPS = [add_settings]

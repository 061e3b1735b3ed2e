"""From format 2 to 3: old relational runs use the training labels alone, and NBC2 only second-order neighbours."""

from typing import Any

TRAINING_LABELS_ONLY = {"all_labels": False, "calibrate": False}
SECOND_ORDER_ONLY = {"first_order_weight": 0.0, "second_order_weight": 1.0}
OLD_SETTINGS = {"inference", "start", "annealing", "tolerance", "burn_in", "count_walks"}


def pin_settings(checkpoint: dict[str, Any]) -> None:
    """A user's subclass has another name, so every relational run is pinned. Only NBC2 reads the two weights."""
    if {"known_nodes", "beliefs"} <= set(checkpoint["state_dict"]["_extra_state"]["state"]):
        saved = checkpoint["nodelight"]
        saved["pinned"] = saved.get("pinned", {}) | TRAINING_LABELS_ONLY | SECOND_ORDER_ONLY


def add_settings(config: dict[str, Any]) -> None:
    """A run's config states every setting, so an old one has the old settings and lacks ``all_labels``."""
    model = config.get("model")
    settings = model.get("init_args") if isinstance(model, dict) else None
    if not isinstance(model, dict) or not isinstance(settings, dict) or "all_labels" in settings:
        return
    name = str(model.get("class_path")).rpartition(".")[2]
    if set(settings) >= OLD_SETTINGS or (name == "LinBP" and set(settings) == {"inference", "strength"}):
        model["init_args"] = TRAINING_LABELS_ONLY | (SECOND_ORDER_ONLY if name == "NBC2" else {}) | settings


CHECKPOINT_STEPS = [pin_settings]
CONFIG_STEPS = [add_settings]

"""From format 1 to 2: the auto-encoders have new defaults, and an old run keeps the form that it was trained in."""

from typing import Any

SHARED = {"components": None, "pair_temperature": None}
ANEDF = SHARED | {"ppmi": False, "smoothing_hops": 0, "topology_weight": 1.0}
"""The values at which the new settings change nothing."""


def _old_form(settings: dict[str, Any]) -> dict[str, Any]:
    """A run states every setting, and those tell the three methods from each other and from a user's own."""
    if not {"steps", "continuation", "form", "regions", "hidden_channels", "pair_weight", "lr"} <= set(settings):
        return {}
    if "fusion" in settings:
        return ANEDF
    return SHARED if {"neighbours", "smoothing_hops", "ppmi"} <= set(settings) else {}


def pin_settings(checkpoint: dict[str, Any]) -> None:
    """A user's subclass has another name, and may hide its settings, so a method is known by its weights."""
    weights, saved = checkpoint["state_dict"], checkpoint["nodelight"]
    if "coders.0.project.weight" not in weights:
        return
    # Of the three, ANEDF alone has views of different widths: the early one is as wide as the two late ones.
    widths = [len(weight) for name, weight in weights.items() if name.endswith(".project.weight")]
    stated = saved["model"]["init_args"]
    is_anedf = "fusion" in stated or (len(widths) == 3 and widths[0] == widths[1] + widths[2])
    saved["pinned"] = {name: value for name, value in (ANEDF if is_anedf else SHARED).items() if name not in stated}


def add_settings(config: dict[str, Any]) -> None:
    """A config of format 1 has the old settings and lacks the new."""
    model = config.get("model")
    if isinstance(model, dict) and isinstance(settings := model.get("init_args"), dict):
        model["init_args"] = _old_form(settings) | settings


CHECKPOINT_STEPS = [pin_settings]
CONFIG_STEPS = [add_settings]

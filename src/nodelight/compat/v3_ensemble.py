"""From format 2 to 3: AutoClassify and AutoRegress.

AutoClassify saves only the networks that it uses, and two of them can no longer be asked for. AutoRegress may have
several scales, and intervals that are not symmetric.
"""

from typing import Any

import torch

RETIRED = ("apart", "roles")


def drop_unused_networks(checkpoint: dict[str, Any]) -> None:
    """Format 2 saved all four networks, trained or not. The optimiser numbered their weights in that order."""
    weights = checkpoint["state_dict"]
    if "experts.alike.head.weight" not in weights:
        return
    used = tuple(f"experts.{name}." for name in weights["_extra_state"]["state"]["networks"])
    names = [name for name in weights if name != "_extra_state"]
    kept = [index for index, name in enumerate(names) if name.startswith(used) or not name.startswith("experts.")]
    for name in set(names) - {names[index] for index in kept}:
        del weights[name]
        checkpoint.get("last_weights", {}).pop(name, None)
    for optimizer in checkpoint.get("optimizer_states", ()):
        optimizer["state"] = {new: optimizer["state"][old] for new, old in enumerate(kept) if old in optimizer["state"]}
        optimizer["param_groups"][0]["params"] = list(range(len(kept)))
    for settings in (checkpoint["nodelight"]["model"]["init_args"], checkpoint.get("hyper_parameters", {})):
        _forget_retired(settings)


def list_the_scale(checkpoint: dict[str, Any]) -> None:
    """Format 2 kept one scale, the half-width of each interval, and the factor that gives those on another graph."""
    saved = checkpoint["state_dict"]["_extra_state"]
    state = saved["state"]
    if not {"transform", "ensemble", "margins", "factor"} <= set(state):
        return
    saved["state"] = {
        "scales": [{"transform": state["transform"], "ensemble": state["ensemble"]}],
        "error_model": state["error_model"],
        "calibrations": [
            {"mix": None, "margins": {"edges": torch.zeros(0), "factors": torch.full((1, 2), factor)}}
            for factor in (state["factor"], 1.0)
        ],
        "scores": state["ensemble"]["scores"],
        "sizes": state["margins"],
        "columns_alone": state["ensemble"]["columns_alone"],
        "loss": state["loss"],
    }


def forget_retired_networks(config: dict[str, Any]) -> None:
    """A run's config states every setting. One that a user wrote does not, and is refused as it stands."""
    model = config.get("model")
    settings = model.get("init_args") if isinstance(model, dict) else None
    if isinstance(settings, dict) and {"hidden_channels", "depth", "fanout", "networks", "time_limit"} <= set(settings):
        _forget_retired(settings)


def _forget_retired(settings: dict[str, Any]) -> None:
    if isinstance(names := settings.get("networks"), list):
        settings["networks"] = [name for name in names if name not in RETIRED]
    elif names in RETIRED:
        settings["networks"] = []


CHECKPOINT_STEPS = [drop_unused_networks, list_the_scale]
CONFIG_STEPS = [forget_retired_networks]

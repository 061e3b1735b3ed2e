"""From format 2 to 3: AutoClassify saves only the networks that it uses, and two can no longer be asked for."""

from typing import Any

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


CHECKPOINT_STEPS = [drop_unused_networks]
CONFIG_STEPS = [forget_retired_networks]

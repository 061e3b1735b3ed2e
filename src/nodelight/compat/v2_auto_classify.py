"""From format 1 to 2: AutoClassify, which was four networks and had no ensemble."""

from typing import Any


def name_the_networks(checkpoint: dict[str, Any]) -> None:
    """All four networks are listed as in use, and what their inputs are made from moves under one key."""
    if "experts.alike.head.weight" not in checkpoint["state_dict"]:
        return
    state = checkpoint["state_dict"]["_extra_state"]["state"]
    state["networks"] = ["alike", "apart", "roles", "deep"]
    keys = "known_nodes", "known_classes", "knots", "middle", "plain_scales", "relevant_scales"
    state["encoding"] = dict(zip(keys, (*state.pop("known"), *state.pop("bins"), *state.pop("scales"))))
    if "guesses" in state:
        state["pseudo_labels"] = state.pop("guesses")
    for weights in (checkpoint["state_dict"], checkpoint.get("last_weights") or {}):
        for name in [name for name in weights if name.startswith("experts.") and ".hint." in name]:
            weights[name.replace(".hint.", ".project_extra.")] = weights.pop(name)


CHECKPOINT_STEPS = [name_the_networks]

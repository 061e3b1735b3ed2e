"""From format 1 to 2: the record of the training graph, and the methods' fitted state."""

from typing import Any


def name_the_schema(checkpoint: dict[str, Any]) -> None:
    """``origin`` and ``sizes`` become one ``schema``."""
    saved = checkpoint["nodelight"]
    schema, sizes = saved.pop("origin"), saved.pop("sizes")
    schema["training_split"], schema["seen_nodes"] = schema.pop("lesson"), schema.pop("seen")
    schema["sizes"] = sizes if sizes["has_attributes"] else sizes | {"num_features": 0}
    saved["schema"] = schema


def name_the_state(checkpoint: dict[str, Any]) -> None:
    """Tuples in ``state`` get a key for each part, and what three callbacks counted moves there too.

    A user's subclass has another name, so methods are told apart by what they saved.
    """
    state, callbacks = checkpoint["state_dict"]["_extra_state"]["state"], checkpoint.get("callbacks", {})
    if "Settled" in callbacks:
        state["stable_updates"] = callbacks.pop("Settled")["waited"]
    if "guide" in state and "coders.0.bias" in checkpoint["state_dict"]:
        state["smoothed"] = state.pop("guide")
    if "known" in state and ("beliefs" in state or "scores" in state):
        state["known_nodes"], state["known_classes"] = state.pop("known")
        state["beliefs"] = state.pop("scores") if "scores" in state else state["beliefs"]
        if "best" in state:
            state["best_accuracy"], state["best_sweep"], state["best_beliefs"] = state.pop("best")
        callbacks.pop("Drifted", None)
        if callbacks.pop("Converged", {}).get("waited"):
            state["stopped"] = "converged"
        if state.pop("drifted", None) is not None:
            state["stopped"] = "drifted"


CHECKPOINT_STEPS = [name_the_schema, name_the_state]

"""From format 1 to 2: a run keeps the rules by which its graph was read and encoded."""

from typing import Any

TABLE_SETTINGS = {
    *("split", "known_share", "link_holdout", "batch_size"),
    *("label", "ignore", "use", "categorical", "encoding", "decimal", "text_model", "path"),
}
SETTINGS = {
    "Files": TABLE_SETTINGS
    | {"edges", "nodes", "features", "splits", "id_column", "source_column", "target_column", "weight_column"}
    | {"header", "known", "truth", "gda"},
    "HeteroFiles": TABLE_SETTINGS | {"target", "metapaths"},
}
"""Every setting of format 1. A run's config states them all, which one written by hand does not."""


def keep_the_rules_in_a_checkpoint(checkpoint: dict[str, Any]) -> None:
    """The schema says so too, for a graph that is passed again from memory or from another folder."""
    saved = checkpoint["nodelight"]
    saved["schema"]["columns"]["rules"] = "1"
    saved["schema"]["selection"]["holdout_by"] = "random"
    keep_the_rules_in_a_config(saved)


def keep_the_rules_in_a_config(config: dict[str, Any]) -> None:
    """Add ``rules: 1`` where the data's settings are exactly those that format 1 wrote."""
    data = config.get("data")
    settings = data.get("init_args") if isinstance(data, dict) else None
    if isinstance(settings, dict) and set(settings) in SETTINGS.values():
        settings["rules"] = 1


CHECKPOINT_STEPS = [keep_the_rules_in_a_checkpoint]
CONFIG_STEPS = [keep_the_rules_in_a_config]

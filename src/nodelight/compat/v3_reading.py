"""From format 2 to 3: a run keeps the rules by which its files were read, and remembers the columns that it ignored."""

import json
from typing import Any

STORED_CLASSES = {"Files": "StoredFiles", "HeteroFiles": "StoredHeteroFiles"}


def record_the_rules_and_the_ignored_columns(checkpoint: dict[str, Any]) -> None:
    """The schema applies to any later table, also one that the saved settings do not name."""
    saved = checkpoint["nodelight"]
    columns = saved["schema"]["columns"]
    columns.setdefault("rules", "2")
    if ignored := (saved["data"] or {"init_args": {}})["init_args"].get("ignore"):
        columns["ignore"] = json.dumps([ignored] if isinstance(ignored, str) else ignored)
    name_the_class_for_stored_runs(saved)


def name_the_class_for_stored_runs(config: dict[str, Any]) -> None:
    """Replace the setting ``rules``, which the config of every earlier run has by now."""
    data = config.get("data")
    if not isinstance(data, dict) or not isinstance(settings := data.get("init_args"), dict) or "rules" not in settings:
        return
    rules = settings.pop("rules")
    if stored := STORED_CLASSES.get(data.get("class_path", "Files")):
        data["class_path"], settings["format"] = stored, rules


CHECKPOINT_STEPS = [record_the_rules_and_the_ignored_columns]
CONFIG_STEPS = [name_the_class_for_stored_runs]

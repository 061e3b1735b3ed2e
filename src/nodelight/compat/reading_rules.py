"""How earlier releases read files: for each format, the fields of ``io.rules.Rules`` that differ from today's."""

from typing import Any

FORMAT_2: dict[str, Any] = {
    "skipped_files": ("*.jsonl*", "*.ndjson*"),
    "recognises_contents": False,
    "keeps_marked_rows": False,
    "checks_ends": False,
    "expands_exponents": False,
    "reads_kinds": False,
    "reads_relations": False,
    "finds_times": False,
    "reads_numeric_dates": False,
    "hides_roles": False,
    "reads_typed_cells": False,
    "finds_unknown_labels": False,
    "completes_markup": False,
}
FORMAT_1: dict[str, Any] = FORMAT_2 | {
    "settings": {"layout": "edges", "bipartite": False, "unknown_ids": "refuse", "time_column": "none"},
    "skipped_files": (*FORMAT_2["skipped_files"], "target_nodes*", "*.xlsx"),
    "infers_keys": False,
    "tidies_cells": False,
    "reads_names": False,
    "keeps_direction": False,
    "scales_weights": False,
    "infers_column_kinds": False,
    "compresses_outliers": False,
    "finds_leaks": False,
}
EARLIER_RULES = {"1": FORMAT_1, "2": FORMAT_2}

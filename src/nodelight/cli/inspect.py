"""``nodelight inspect``. For files and for a database's schema, it never imports torch, and so answers at once."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from jsonargparse import ArgumentError, ArgumentParser

from nodelight.cli.lists import with_lists_joined
from nodelight.compat import upgrade_config
from nodelight.configs import read_yaml
from nodelight.errors import printable
from nodelight.io.database.opening import describe_schema
from nodelight.io.database.options import DatabaseOptions
from nodelight.io.files import read_files
from nodelight.io.graph_tables import PARTS, GraphTables, Typed
from nodelight.io.options import PATH_SETTINGS, FileOptions
from nodelight.io.splits import split_known
from nodelight.io.summary import Summary, split_sentence
from nodelight.io.tables.columns import count_features, fit_encoding
from nodelight.messages import working


def run(command: str, args: list[str]) -> None:
    """Print the summary of the graph that the arguments name."""
    if args[:2] == ["--data", "Database"]:
        settings = _parsed(DatabaseOptions, with_lists_joined(args)[2:], {})
        if settings is not None and not (database := DatabaseOptions(**settings)).is_asked:
            return _show(lambda: describe_schema(database))
    options = file_options(args)
    # A folder with one called raw in it may be OGB's, which is read through PyG.
    if options is None or options.text_model or (options.path and Path(options.path, "raw").is_dir()):
        from nodelight.cli import training

        training.run(command, args)
    else:
        _show(lambda: summarize_tables(read_files(options, {})).lines())


def _show(describe: Callable[[], list[str]]) -> None:
    with working("reading"):
        lines = describe()
    print(printable("\n".join(lines)))


def file_options(args: list[str]) -> FileOptions | None:
    """Return the settings, if the arguments name files and say nothing but how to read them.

    Anything else is left to the parser of ``fit``, and so are ``--help`` and every mistake.
    """
    written: dict[str, Any] | None = {}
    args = with_lists_joined(args)
    if len(args) > 1 and args[0] in ("-c", "--config") and Path(args[1]).is_file():
        written, args = _file_settings(read_yaml(Path(args[1]))), args[2:]
    elif args[:2] == ["--data", "Files"]:
        args = args[2:]
    if written is None or (settings := _parsed(FileOptions, args, written)) is None:
        return None
    for name in PATH_SETTINGS:
        if isinstance(settings[name], str):
            settings[name] = str(Path(settings[name]).expanduser().absolute())
    return FileOptions(**settings)


def _parsed(kind: type, args: list[str], written: dict[str, Any]) -> dict[str, Any] | None:
    """The fields of a class of options, from a config and then the arguments; or None if those say anything else."""
    parser = ArgumentParser(prog="inspect", exit_on_error=False, add_help=False, allow_abbrev=False)
    for option in fields(kind):  # add_class_arguments would look into the package, and so import torch.
        parser.add_argument(f"--data.{option.name}", type=option.type, default=option.default)
    try:
        return parser.parse_args(args, parser.parse_object({"data": written})).data.as_dict()
    except ArgumentError:
        return None


def summarize_tables(tables: GraphTables) -> Summary:
    """Return the summary that a run on these tables would give, without encoding them."""
    assert not isinstance(tables.edges, Typed)
    nodes, encoding = tables.nodes, fit_encoding(tables.nodes)
    num_features = sum(map(count_features, encoding["columns"])) + (encoding["matrix"] or {"width": 0})["width"]
    summary = Summary(tables, tables.edges.adjacency, encoding, num_features)
    if nodes.target is not None and nodes.target.kind != "numbers" and nodes.target.known.any():
        summary.y, summary.class_names = y, _ = nodes.target.encode([])
        strata = y if y.ndim == 1 else np.zeros(len(y))
        # The seed changes who is in each part, but not the sizes of the parts.
        parts, description = split_known(nodes.target.known, strata, nodes.splits, None, None, seed=0)
        summary.split = split_sentence(description, {part: (parts == index).sum() for index, part in enumerate(PARTS)})
    return summary


def _file_settings(config: Any) -> dict[str, Any] | None:
    """The settings that a config gives to ``Files``, if those are all that it says about the graph."""
    if not isinstance(config, dict) or set(config) - {"data", "model", "trainer", "seed_everything", "out"}:
        return None
    data = upgrade_config(config).get("data")
    if not isinstance(data, dict) or data.get("class_path", "Files") != "Files":
        return None
    settings = data.get("init_args", {name: value for name, value in data.items() if name != "class_path"})
    if not isinstance(settings, dict):
        return None
    # Without a hold-out, the way to choose one is of no account.
    return {name: value for name, value in settings.items() if value is not None and name != "holdout_by"}

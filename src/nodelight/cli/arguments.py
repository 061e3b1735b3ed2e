"""What jsonargparse cannot do by itself: take a run's settings from its checkpoint, and choose the default classes."""

import argparse
import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from jsonargparse import get_loader, set_loader

from nodelight.class_names import import_class
from nodelight.cli.lists import with_lists_joined
from nodelight.compat import upgrade_config
from nodelight.configs import check_yaml, read_yaml
from nodelight.data import Files, GraphData
from nodelight.errors import InputError
from nodelight.methods import Method
from nodelight.runs.checkpoint import read_checkpoint, saved_class

DEFAULT_MODEL, DEFAULT_DATA = "AutoCluster", "Files"
SOURCES = ("edges", "nodes", "target_nodes", "features", "splits", "path")
PARSER_MODE = "nodelight"


class Given(NamedTuple):
    key: str
    value: str


def _load(text: str) -> Any:
    """jsonargparse's YAML, within our limits, and with an earlier release's config brought up to date."""
    check_yaml(text)
    value = get_loader("yaml")(text)
    return upgrade_config(value) if isinstance(value, dict) and "data" in value else value


set_loader(PARSER_MODE, _load, (yaml.YAMLError,))


def with_defaults(command: str, args: list[str]) -> list[str]:
    """Return the arguments, after the ``--model`` and ``--data`` that they build on."""
    named = _named(args)
    model, data = named.get("model"), named.get("data")
    for name, base, kind in ((model, Method, "method"), (data, GraphData, "kind of graph")):
        if name:
            base.resolve(name, kind)
    sources = [name for name in SOURCES if f"data.{name}" in named]
    if named.get("ckpt_path"):
        for key in ("model.network", "data.dataset"):  # A class that the user names may be imported.
            if "." in named.get(key, ""):
                import_class(named[key])
        saved = read_checkpoint(named["ckpt_path"])["nodelight"]
        saved_class(saved["model"], Method)  # type: ignore[type-abstract]
        model, data = json.dumps(saved["model"]), _saved_data(saved["data"], data, sources)
    elif command not in ("fit", "inspect") and not _asks_for_help(args):
        raise InputError(f"{command} needs a trained model: --ckpt_path runs/NAME/model.ckpt.")
    elif model and named.get("model.preset") == "paper":  # The parser passes every default on as if it were given.
        model = json.dumps({"class_path": model, "init_args": Method.resolve(model, "method").paper_settings})
    args = _switching_to_files(with_lists_joined(args), named.get("data", "").rpartition(".")[2])
    return ["--model", model or DEFAULT_MODEL, "--data", data or DEFAULT_DATA, *args]


def _named(args: list[str]) -> dict[str, str]:
    """The checkpoint, classes and files that the arguments name. They must be known before the parser can start."""
    named: dict[str, str] = {}

    def note(key: str, value: Any) -> None:
        key = key.replace(".init_args", "").removesuffix(".class_path").lstrip(".")
        if key in ("", "model", "data") and isinstance(value, str):
            value = _mapping(value) or value
        if isinstance(value, dict) and key in ("", "model", "data"):
            for name, inner in value.items():
                note(f"{key}.{name}", inner)
        elif value is not None:
            named[key] = str(value)

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    keys = ["ckpt_path", "model.network", "data.dataset", "model", "data", "model.class_path", "data.class_path"]
    keys += ["model.preset", "model.init_args.preset"]
    keys += [f"{prefix}.{name}" for prefix in ("data", "data.init_args") for name in SOURCES]
    for key in keys:
        parser.add_argument(f"--{key}", type=partial(Given, key), dest="found", action="append")
    parser.add_argument("-c", "--config", type=partial(Given, ""), dest="found", action="append")
    with suppress(argparse.ArgumentError):  # The real parser says what is wrong.
        for key, value in parser.parse_known_args(args)[0].found or ():
            note(key, value)
    return named


def _mapping(value: str) -> dict[str, Any] | None:
    """The settings in that file, or in the text itself, if it holds any."""
    if "{" not in value and Path(value).is_file():
        content = read_yaml(Path(value))
        return content if isinstance(content, dict) else None
    with suppress(yaml.YAMLError):
        return content if isinstance(content := _load(value), dict) else None
    return None


def _asks_for_help(args: list[str]) -> bool:
    return any(arg.partition("=")[0].endswith(("-h", "help", "print_config")) for arg in args)


def _switching_to_files(args: list[str], kind: str) -> list[str]:
    """After a config file for some other kind of graph, ``--data.edges`` and its like mean ``--data Files``."""
    flags = [arg.partition("=")[0] for arg in args]
    sources = [index for index, flag in enumerate(flags) if flag.removeprefix("--data.") in SOURCES]
    if not sources or "--data" in flags or kind not in ("Citation", "Benchmark", "Heterogeneous", "Planted", "PyG"):
        return args
    return [*args[: sources[0]], "--data", DEFAULT_DATA, *args[sources[0] :]]


def _saved_data(spec: dict[str, Any] | None, named: str | None, sources: list[str]) -> str | None:
    """The saved graph, unless the user names a source. Then none of it is kept, or the parser would mix the two."""
    if spec is None:
        if not (named or sources):
            raise InputError(
                "The checkpoint was trained on a graph in memory. Name a graph with --data.edges or --data."
            )
        return named
    if named is None:
        kind = saved_class(spec, GraphData)  # type: ignore[type-abstract]
        if not sources:
            return json.dumps(spec)
        named = (kind if set(sources) <= set(spec["init_args"]) else Files).class_path()
    batch_size = spec["init_args"].get("batch_size")
    return json.dumps(
        {"class_path": named, "init_args": {"batch_size": batch_size} if isinstance(batch_size, int) else {}}
    )

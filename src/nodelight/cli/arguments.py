"""What goes before the user's flags: the default classes, or a checkpoint's saved settings."""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

import yaml

from nodelight.data import Files, GraphData
from nodelight.errors import InputError, unknown
from nodelight.methods import Method
from nodelight.runs.checkpoint import read_checkpoint, saved_class

DEFAULT_MODEL, DEFAULT_DATA = "AutoCluster", "Files"
SOURCES = ("edges", "nodes", "features", "splits", "path")


def with_defaults(command: str, args: list[str]) -> list[str]:
    given = _given(args)
    for key, base in (("model", Method), ("data", GraphData)):
        _find_class(given.get(key), base, "method" if base is Method else "kind of graph")
    if given.get("ckpt_path"):
        saved = read_checkpoint(given["ckpt_path"])["nodelight"]
        saved_class(saved["model"], Method)  # type: ignore[type-abstract]
        model, data = json.dumps(saved["model"]), _saved_data(saved["data"], given)
    elif command in ("fit", "inspect") or any(
        arg.partition("=")[0].endswith(("-h", "help", "print_config")) for arg in args
    ):
        model, data = given.get("model", DEFAULT_MODEL), given.get("data", DEFAULT_DATA)
    else:
        raise InputError(f"{command} needs a trained model: --ckpt_path runs/NAME/model.ckpt.")
    return ["--model", model, "--data", data, *_switching_to_files(args, given.get("data", "").rpartition(".")[2])]


def _switching_to_files(args: list[str], kind: str) -> list[str]:
    """After a config file for some other kind of graph, ``--data.edges`` and its like mean ``--data Files``."""
    flags = [arg.partition("=")[0] for arg in args]
    sources = [index for index, flag in enumerate(flags) if flag.removeprefix("--data.") in SOURCES]
    if not sources or "--data" in flags or kind not in ("Citation", "Benchmark", "Heterogeneous", "Planted"):
        return args
    return [*args[: sources[0]], "--data", DEFAULT_DATA, *args[sources[0] :]]


def _given(args: list[str]) -> dict[str, str]:
    """The flags' values, and those of their config files that matter here. Later ones win, as in the parser."""
    given: dict[str, str] = {}
    for index, arg in enumerate(args):
        if not arg.startswith(("--", "-c")):
            continue
        flag, equals, value = arg.lstrip("-").partition("=")
        flag = flag.replace(".init_args", "").removesuffix(".class_path")
        value = value if equals else "".join(args[index + 1 : index + 2])
        if flag in ("c", "config"):
            given |= _flattened(_parsed(value))
        elif flag in ("model", "data") and isinstance(spec := _parsed(value), dict):
            given |= _flattened({flag: spec})
        else:
            given[flag] = value
    return given


def _parsed(value: str) -> Any:
    """The YAML in that file, or in the text itself. What is wrong with it is for the parser to say."""
    try:
        return yaml.safe_load(
            Path(value).read_text("utf-8-sig") if "{" not in value and Path(value).is_file() else value
        )
    except (OSError, ValueError, yaml.YAMLError):
        return None


def _flattened(config: Any) -> dict[str, str]:
    if not isinstance(config, dict):
        return {}
    given = {key: config[key] for key in ("model", "data", "ckpt_path") if isinstance(config.get(key), str)}
    for key in ("model", "data"):
        if isinstance(spec := config.get(key), dict):
            settings = spec["init_args"] if isinstance(spec.get("init_args"), dict) else spec
            given |= {f"{key}.{name}": str(value) for name, value in settings.items() if value is not None}
            given |= {key: str(spec["class_path"])} if "class_path" in spec else {}
    return given


def _find_class(name: str | None, base: Any, kind: str) -> None:
    """Check a class that the user names, and import it if it is their own."""
    if name is None or name in base.subclasses():
        return
    module = name.rpartition(".")[0]
    if not module:
        raise unknown(kind, name, base.subclasses())
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"{name} cannot be imported: {error}.") from None


def _saved_data(spec: dict[str, Any] | None, given: dict[str, str]) -> str:
    """The saved graph, unless the user names a source. Then none of it is kept, or the parser would mix the two."""
    sources = [name for name in SOURCES if f"data.{name}" in given]
    if spec is None and not sources and "data" not in given:
        raise InputError("The checkpoint was trained on a graph in memory. Name a graph with --data.edges or --data.")
    if spec is None:
        return given.get("data", DEFAULT_DATA)
    if "data" not in given:
        kind = saved_class(spec, GraphData)  # type: ignore[type-abstract]
        if not sources:
            return json.dumps(spec)
        kind = kind if set(sources) <= set(spec["init_args"]) else Files
    batch_size = spec["init_args"].get("batch_size")
    settings = {"batch_size": batch_size} if isinstance(batch_size, int) else {}
    return json.dumps({"class_path": given.get("data") or kind.class_path(), "init_args": settings})

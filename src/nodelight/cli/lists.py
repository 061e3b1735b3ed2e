"""Flags that list names add up when they are repeated. The parser alone would keep only the last."""

import argparse
import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from nodelight.configs import check_yaml, read_yaml

LISTS = ("ignore", "use", "categorical", "missing", "metapaths", "keys", "times")


def with_lists_joined(args: list[str]) -> list[str]:
    """Return the arguments, followed by the whole of each list that they give in several parts.

    ``ignore`` also adds to what config files say, so that one more private column never exposes the others.
    ``null`` and ``[]`` start a list afresh.
    """
    parts: dict[str, list[Any]] = {name: [] for name in LISTS}

    def add_config(is_whole: bool, text: str) -> None:
        settings = read_yaml(Path(text)) if "{" not in text and Path(text).is_file() else _parsed(text)
        for key in ("data", "init_args") if is_whole else ("init_args",):
            settings = settings.get(key, settings) if isinstance(settings, dict) else {}
            settings = read_yaml(Path(settings)) if isinstance(settings, str) and Path(settings).is_file() else settings
        if isinstance(settings, dict) and settings.get("ignore"):
            parts["ignore"].append(settings["ignore"])

    def add_flag(name: str, text: str) -> None:
        parts[name].append(None if text == "null" else _parsed(text) if text.startswith("[") else text)

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-c", "--config", type=partial(add_config, True))
    parser.add_argument("--data", type=partial(add_config, False))
    for name in LISTS:
        flags = (f"--data.{inner}{name}{plus}" for inner in ("", "init_args.") for plus in ("", "+"))
        parser.add_argument(*flags, type=partial(add_flag, name))
    with suppress(argparse.ArgumentError):  # The real parser says what is wrong.
        parser.parse_known_args(args)
    return args + [f"--data.{name}={json.dumps(_joined(given))}" for name, given in parts.items() if len(given) > 1]


def _parsed(text: str) -> Any:
    """The YAML in the text, with every scalar as it was typed; or the text itself, if it is not YAML."""
    with suppress(yaml.YAMLError):
        check_yaml(text)
        return yaml.load(text, yaml.BaseLoader)
    return text


def _joined(parts: list[Any]) -> list[str]:
    names: list[str] = []
    for part in parts:
        names = [*names, *map(str, part if isinstance(part, list) else [part])] if part else []
    return list(dict.fromkeys(names))

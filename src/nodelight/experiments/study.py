"""A study's file, and the runs that it asks for."""

import hashlib
import inspect
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from nodelight.configs import read_yaml
from nodelight.data import GraphData
from nodelight.data.base import BATCHING
from nodelight.errors import InputError, unknown
from nodelight.methods import Method
from nodelight.settings import Count, Natural

Flags = dict[str, Any]
"""Settings as the command line names them: ``model``, ``model.lr``, ``data.name``, ``trainer.max_epochs``."""
SECTIONS = ("model", "data", "trainer")


@dataclass(frozen=True)
class Cell:
    """One run of a study.

    Args:
        varied: Its values of the settings in ``grid`` and ``vary``.
        repeat: Its seed and split. The t-test pairs runs that have the same.
        preset: The method's ``preset_label``, or "" if it has no presets.
        learns_from_validation: Whether the study's file lets the method train on validation labels.
        contents: A digest of its graph.
        code: A digest of the code that it runs.
        holds_out_validation: Whether the study makes a validation set from the training labels.
    """

    method: str
    graph: str
    varied: Flags
    seed: int
    repeat: str
    flags: Flags
    preset: str = ""
    learns_from_validation: bool = False
    contents: str = ""
    code: str = ""
    holds_out_validation: bool = False

    @property
    def key(self) -> str:
        """The same settings, data and code give the same key, so a run is done once, however the study is extended."""
        parts = [self.flags, self.seed, self.contents, self.code, self.holds_out_validation]
        return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]

    @property
    def setting(self) -> str:
        return as_text(self.varied)

    def section(self, name: str) -> Flags:
        """Return the arguments of the model, data or trainer. ``model.a.b`` sets the key ``b`` of the mapping ``a``."""
        arguments: Flags = {}
        for flag in sorted(self.flags):  # A whole mapping sorts before its keys.
            match flag.split(".", 2):
                case [section, argument] if section == name:
                    arguments[argument] = self.flags[flag]
                case [section, argument, key] if section == name:
                    arguments[argument] = (arguments.get(argument) or {}) | {key: self.flags[flag]}
        return arguments

    def build(self, name: str) -> Any:
        """Return a new ``model`` or ``data``."""
        kind = find_class(name, self.flags[name])
        try:
            return kind(**self.section(name))
        except TypeError as error:
            raise InputError(f"{self.method} on {self.graph}: {error}.") from None


class Study(BaseModel):
    """A study's file. docs/experiments.md describes each key."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    methods: dict[str, Flags | None] = Field(min_length=1)
    graphs: dict[str, Flags] = Field(min_length=1)
    seeds: Count | list[Natural] = 3
    common: Flags = {}
    grid: dict[str, list[Any]] = {}
    vary: dict[str, list[Any]] = {}
    select: str | None = None
    metrics: list[str] = []
    baseline: str | None = None
    pictures: bool = False
    keep_runs: bool = False

    @field_validator("select")
    @classmethod
    def _is_not_a_test_score(cls, score: str | None) -> str | None:
        if score is not None and not score.startswith(("val/", "graph/")):
            raise ValueError("it must be a validation score, such as val/acc, or one with no labels: graph/modularity")
        return score

    @classmethod
    def read(cls, config: Path | dict[str, Any]) -> Self:
        """Return the study in a YAML file, or in a dict with the same keys."""
        try:
            study = cls.model_validate(config if isinstance(config, dict) else read_yaml(config))
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors()[:3])
            name = "The study" if isinstance(config, dict) else config.name
            raise InputError(f"{name}: {'; '.join(problems).replace('Value error, ', '')}.") from None
        if study.baseline is not None and study.baseline not in study.methods:
            raise unknown("method in the study called", study.baseline, study.methods)
        return study

    @property
    def baseline_name(self) -> str:
        """The method that the others are tested against."""
        return self.baseline or next(iter(self.methods))

    @property
    def varied_flags(self) -> list[str]:
        """The settings that take several values, for any method."""
        return list(dict.fromkeys([*(flag for method in self.methods for flag in self._grid(method)), *self.vary]))

    def is_selected(self, flag: str) -> bool:
        """Whether ``select`` chooses this setting. It never chooses the data, since that would change the question."""
        section, _, name = flag.partition(".")
        return self.select is not None and (section != "data" or name in BATCHING)

    def cells(self, folder: Path) -> list[Cell]:
        """Return every run, ordered so that neighbours share a graph. Bad settings are refused before any starts."""
        seeds = range(self.seeds) if isinstance(self.seeds, int) else self.seeds
        cells = []
        for graph, graph_flags in self.graphs.items():
            splits = [{"data.split": split} for split in range(graph_flags.get("splits", 0))] or [{}]
            first = [cell for method in self.methods for cell in self._variations(method, graph, folder, splits[0])]
            for seed, split in itertools.product(seeds, splits):
                repeat = "/".join(map(str, (seed, *split.values())))
                cells += [replace(cell, seed=seed, repeat=repeat, flags=cell.flags | split) for cell in first]
        for flag in (*self.varied_flags, *self.common):
            if not any(flag in cell.flags for cell in cells):
                raise InputError(f"No method or graph of the study has the setting {flag}.")
        return cells

    def _flags(self, method: str, graph: str, folder: Path) -> Flags:
        """A method's config file, then the common flags, then the graph's, then the method's own."""
        own = {flag: value for flag, value in (self.methods[method] or {}).items() if flag != "grid"}
        config = (
            _config_flags(folder / str(own.pop("config")).replace("{graph}", graph.lower())) if "config" in own else {}
        )
        graph_flags = {flag: value for flag, value in self.graphs[graph].items() if flag != "splits"}
        flags = {"model": method, "data": "Files"} | {k: v for k, v in config.items() if not k.startswith("data")} | own
        return flags | _applicable(self.common | graph_flags, flags) | own

    def _grid(self, method: str) -> dict[str, list[Any]]:
        own = (self.methods[method] or {}).get("grid", {})
        if not isinstance(own, dict) or not all(isinstance(values, list) and values for values in own.values()):
            raise InputError(f"{method}: grid must give each setting a list of values, as in model.lr: [0.1, 0.01].")
        return self.grid | own

    def _variations(self, method: str, graph: str, folder: Path, split: Flags) -> Iterator[Cell]:
        """Yield a cell for every combination of ``grid`` and, within each, for one setting of ``vary`` at a time."""
        flags, grid = self._flags(method, graph, folder) | split, self._grid(method)
        singles = [{flag: value} for flag, values in self.vary.items() for value in values]
        if self.select:  # Otherwise a method that lacks a setting is drawn as a flat line beside those that have it.
            grid = _applicable(grid, flags)
        for values in itertools.product(*grid.values()):
            for single in [single for single in singles if _applicable(single, flags)] or [{}]:
                varied = dict(zip(grid, values)) | single
                yield _completed(Cell(method, graph, varied, 0, "", flags | _applicable(varied, flags)))


def as_text(flags: Flags) -> str:
    """Return settings as a table shows them."""
    return ", ".join(f"{flag}={value}" for flag, value in flags.items())


def find_class(section: str, name: str | type) -> Any:
    """Return the method or the datamodule of that name."""
    if isinstance(name, type):
        return name
    return Method.resolve(str(name), "method") if section == "model" else GraphData.resolve(str(name), "kind of graph")


def _completed(cell: Cell) -> Cell:
    """Check the cell's settings, note its preset, and keep its method from training on validation labels."""
    for flag in cell.flags:
        if flag.partition(".")[0] not in SECTIONS:
            raise InputError(f'"{flag}" is not a flag. They look like model.lr, data.name or trainer.max_epochs.')
    method, _ = cell.build("model"), cell.build("data")
    constructor = inspect.getfullargspec(inspect.unwrap(type(method).__init__))  # A subclass may have its own.
    train_only = {
        f"model.{name}": value
        for name, value in method.train_only_settings.items()
        if name in method.settings or constructor.varkw
    }
    flags = train_only | cell.flags
    overridden = any(flags[flag] != value for flag, value in train_only.items())
    return replace(cell, flags=flags, preset=method.preset_label or "", learns_from_validation=overridden)


def _applicable(shared: Flags, flags: Flags) -> Flags:
    """Return the shared settings, without those of a model that this method does not have."""
    settings = inspect.signature(find_class("model", flags["model"]).__init__).parameters
    return {
        flag: value for flag, value in shared.items() if not flag.startswith("model.") or flag.split(".")[1] in settings
    }


def _config_flags(path: Path) -> Flags:
    """The model and trainer settings of a config file."""
    config = read_yaml(path)
    model = config.get("model") if isinstance(config, dict) else None
    model = {"class_path": model} if isinstance(model, str) else model
    if not isinstance(model, dict) or "class_path" not in model:
        raise InputError(f"{path} names no model. It needs model, and under that class_path.")
    sections = {"model": model.get("init_args") or {}, "trainer": config.get("trainer") or {}}
    if not all(isinstance(section, dict) for section in sections.values()):
        raise InputError(f"{path}: trainer and init_args must each hold settings by name.")
    flags = {f"{name}.{key}": value for name, section in sections.items() for key, value in section.items()}
    return {"model": model["class_path"]} | flags

"""The datamodule for any of PyG's data sets."""

import inspect
import json
import os
from pathlib import Path
from typing import Any, Literal

from nodelight.class_names import import_class, name_of
from nodelight.data.base import GraphData
from nodelight.data.pyg.sets import from_graphs, graphs_of, load_dataset, put_in_part
from nodelight.errors import InputError, listing, unknown
from nodelight.io.graph_tables import PARTS, GraphTables
from nodelight.io.reader import Reader


class PyG(GraphData):
    """Any PyG data set, with its own split. A set of several graphs is read as one graph, with no edges between them.

    Args:
        dataset: The name of a class in ``torch_geometric.datasets``, a dotted path, or in Python a class.
        dataset_args: The class's arguments. A ``transform`` may name one of PyG's, or be a list of names.
        root: Where the files are, or are downloaded to, unless ``dataset_args`` has a root.
        target: The node type of a typed graph to work on. The default is the one with labels.
        metapaths: The meta-paths of a typed graph.
        directed: Whether an edge runs one way. By default the graph decides, by the rule for files.
        repeats: Whether repeated edges ``count`` and add up as weight, or count only ``once``.

    Example:
        >>> nl.PyG("FakeDataset", {"num_graphs": 4, "task": "node", "num_classes": 3}).dataset.class_names
        ['0', '1', '2']
    """

    class_settings = ("dataset",)

    # The constructor is written out, because the attribute ``dataset`` is the loaded graph, as on every datamodule.
    def __init__(
        self,
        dataset: str,
        dataset_args: dict[str, Any] | None = None,
        root: str = "data/pyg",
        target: str | None = None,
        metapaths: str | list[str] | None = None,
        directed: bool | None = None,
        repeats: Literal["count", "once"] = "count",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not isinstance(dataset, str | type):
            raise InputError("PyG takes a data set's class or its name. Pass a data set itself to nl.fit or InMemory.")
        self.class_name = name_of(dataset) if isinstance(dataset, type) else dataset
        self.dataset_args, self.root = dict(dataset_args or {}), _absolute(root)
        if self.dataset_args.get("root") is not None:
            self.dataset_args["root"] = _absolute(self.dataset_args["root"])
        self.target, self.metapaths, self.directed, self.repeats = target, metapaths, directed, repeats

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"dataset": self.class_name, "dataset_args": self.dataset_args, "root": self.root}

    @property
    def is_reproducible(self) -> bool:
        try:
            return json.loads(json.dumps(self.settings)).keys() == self.settings.keys()
        except TypeError:  # An argument is an object, such as a transform.
            return False

    def read(self, columns: dict[str, str]) -> GraphTables:
        kind = _dataset_class(self.class_name)
        parameters, arguments = inspect.signature(kind).parameters, dict(self.dataset_args)
        arguments |= {key: _transform(value) for key, value in arguments.items() if key.endswith("transform")}
        if "root" in parameters:  # A class that takes a name makes a folder for it.
            arguments.setdefault("root", self.root if "name" in parameters else str(Path(self.root, kind.__name__)))
        try:
            inspect.signature(kind).bind(**arguments)
        except TypeError as error:
            raise InputError(f"dataset_args: {error}. {kind.__name__} takes: {listing(parameters, 24)}.") from None
        name, cached = str(arguments.get("name", kind.__name__)), _is_writable(arguments.get("root"))
        if "split" in parameters and parameters["split"].default == "train" and "split" not in arguments:
            parts = {part: load_dataset(kind, arguments | {"split": part}, name, cached) for part in PARTS}
            graphs = [put_in_part(graph, part) for part, dataset in parts.items() for graph in graphs_of(dataset)]
        else:
            graphs = graphs_of(load_dataset(kind, arguments, name, cached))
        reader = Reader(directed=self.directed, repeats=self.repeats, remembered=columns)
        times = [self.split_by] if self.split_by else []
        return from_graphs(graphs, name, reader, target=self.target, metapaths=self.metapaths, columns=times)


def _dataset_class(name: str) -> type:
    from torch.utils.data import Dataset
    from torch_geometric import datasets

    if "." not in name and name not in datasets.__all__:
        raise unknown("data set of PyG's called", name, datasets.__all__)
    kind = import_class(name) if "." in name else getattr(datasets, name)
    if not (isinstance(kind, type) and issubclass(kind, Dataset)):
        raise InputError(f"{name} is not a data set. It must be a subclass of torch_geometric.data.Dataset.")
    return kind


def _transform(value: Any) -> Any:
    """Return the transform for a name, for ``{name: arguments}`` or for a list of those. An object is left as it is."""
    from torch_geometric import transforms

    if isinstance(value, list):
        return transforms.Compose([_transform(each) for each in value])
    if isinstance(value, str):
        value = {value: {}}
    if not isinstance(value, dict):
        return value
    built = []
    for name, arguments in value.items():
        if (name := name.removeprefix("torch_geometric.transforms.")) not in transforms.__all__:
            raise unknown("transform of PyG's called", name, transforms.__all__)
        try:
            built.append(getattr(transforms, name)(**arguments or {}))
        except (TypeError, ValueError, AssertionError) as error:
            raise InputError(f"The transform {name} could not be built: {error}.") from None
    return built[0] if len(built) == 1 else transforms.Compose(built)


def _absolute(path: Any) -> str:
    """A root is always a local folder. PyG would unpickle what it found at a URL."""
    return str(Path(path).expanduser().absolute())


def _is_writable(root: str | None) -> bool:
    return root is None or not Path(root).exists() or os.access(root, os.W_OK)

"""Building a user's network for a graph, and calling it with the arguments that it takes."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn

from nodelight.class_names import import_class
from nodelight.errors import InputError, unknown
from nodelight.graph.attributed import PLAIN_RELATION
from nodelight.graph.features import dense
from nodelight.graph.messages import Edges, MessageGraph
from nodelight.graph.sizes import Sizes
from nodelight.linalg.csr import Csr, Features
from nodelight.methods.pyg.relations import Layout, separate_relations
from nodelight.methods.pyg.sparse_input import SparseInput
from nodelight.nn.stack import Projection

USUAL_ARGUMENTS = {"hidden_channels": 64, "num_layers": 2}
"""They are given to a constructor that has no default for them, unless the user gives them."""
DROPOUT = 0.5
"""PyG's own models have none by default, and overfit without it."""


def network_class(name: str) -> type[nn.Module]:
    """Return the class that a dotted path names, or one of PyG's models by its name alone."""
    from torch_geometric.nn import models

    if "." not in name and name not in models.classes:
        raise unknown("PyG model", name, models.classes)
    kind = import_class(name) if "." in name else getattr(models, name)
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise InputError(f"{name} is not a network. It must be a subclass of torch.nn.Module.")
    return kind


class GraphNetwork(nn.Module):
    """A user's network, which maps a ``MessageGraph`` to a row for each node of each kind.

    A network whose constructor takes ``metadata`` reads the kinds apart. For any other, each kind's features are mapped
    to one width, and all the nodes and edges are passed as one graph. Unless the network takes ``edge_type``, each
    relation then gets its own copy of every message-passing layer.

    Args:
        kind: The network's class.
        arguments: The user's arguments for its constructor.
        out_channels: The width of its output.

    Attributes:
        module: The network itself.
        hops: How far a node's output looks: the network's ``num_layers``, or the steps of its message-passing layers.
        edge_arguments: The edges' tensors that it is given, by the name of its argument.
    """

    def __init__(self, kind: type[nn.Module], arguments: dict[str, Any], sizes: Sizes, out_channels: int) -> None:
        super().__init__()
        accepted = inspect.signature(kind.__init__).parameters
        self.metadata = sizes.metadata if sizes.kinds else ([PLAIN_RELATION[0]], [PLAIN_RELATION])
        self.out_channels, self.reads_kinds = out_channels, "metadata" in accepted
        widths = sizes.widths or {PLAIN_RELATION[0]: sizes.num_features}
        in_channels: Any = widths if self.reads_kinds else sizes.num_features
        self.projections = None
        if sizes.kinds and not self.reads_kinds:
            in_channels = arguments.get("hidden_channels", USUAL_ARGUMENTS["hidden_channels"])
            self.projections = nn.ModuleList(Projection(width, in_channels) for width in widths.values())
        from_data = {"in_channels": in_channels, "out_channels": out_channels}
        from_data |= {"metadata": self.metadata} if self.reads_kinds else {}
        from_data |= {"num_relations": len(self.metadata[1])} if "num_relations" in accepted else {}
        if sizes.num_edge_features and ("edge_dim" in accepted or getattr(kind, "supports_edge_attr", False)):
            from_data["edge_dim"] = sizes.num_edge_features
        if clashing := sorted(set(arguments) & set(from_data)):
            raise InputError(f"network_args has {clashing[0]}, which comes from the data. Leave it out.")
        try:
            self.module = kind(**_usual_arguments(kind) | arguments | from_data)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{kind.__name__} cannot be built with {', '.join([*from_data, *arguments])}: {error}. "
                "Its other arguments go in network_args."
            ) from error
        self.edge_arguments = _edge_arguments(self.module, sizes, "_dict" if self.reads_kinds else "")
        # The second argument of PyG's MLP is batch.
        self._reads_edges = list(inspect.signature(self.module.forward).parameters)[1:2] not in ([], ["batch"])
        self.hops = _depth(self.module, self.reads_kinds)
        is_separated = self.projections is not None and "edge_type" not in self.edge_arguments
        self._typed_layers = separate_relations(self.module, len(self.metadata[1])) if is_separated else []
        if any(map(nn.parameter.is_lazy, self.module.parameters())):
            with torch.no_grad():  # Lazy layers take their shapes from a first call, which must precede the optimiser.
                self.eval()(_tiny_graph(widths, self.metadata[1], sizes.num_edge_features))
            self.train()

    def forward(self, graph: MessageGraph) -> dict[str, Tensor]:
        kinds, keys = self.metadata
        if self.reads_kinds:
            parts = {name: {key: _part(graph.edges[key], name) for key in keys} for name in self.edge_arguments}
            x = {kind: _as_input(graph.x[kind]) for kind in kinds}
            out = self.module(x, {key: graph.edges[key].index for key in keys}, **parts)
            outputs = out if isinstance(out, dict) else {kinds[0]: out}
        else:
            outputs = self._as_one_graph(graph)
        if not self._fits(own := outputs.get(kinds[0]), count := len(graph.x[kinds[0]])):
            found = f"shape {list(own.shape)}" if isinstance(own, Tensor) else f"a {type(own).__name__}"
            name = type(self.module).__name__
            raise InputError(
                f"{name} must return a row for each node, [{count}, {self.out_channels}], but gave {found}."
            )
        return {
            kind: out.view(len(out), -1) if out.dim() == 1 else out for kind, out in outputs.items() if out is not None
        }

    def _as_one_graph(self, graph: MessageGraph) -> dict[str, Any]:
        kinds, keys = self.metadata
        parts = {
            name: torch.cat([_part(graph.edges[key], name, number) for number, key in enumerate(keys)])
            for name in self.edge_arguments
        }
        if self.projections is None:
            return {kinds[0]: self._call(_as_input(graph.x[kinds[0]]), graph.edges[keys[0]].index, parts)}
        x = torch.cat([project(graph.x[kind]) for project, kind in zip(self.projections, kinds)])
        layout = Layout(graph, kinds, keys)
        for layer in self._typed_layers:
            layer.layout = layout
        out = self._call(x, layout.index, parts)
        return {kind: out[rows] for kind, rows in layout.rows.items()} if self._fits(out, len(x)) else {kinds[0]: out}

    def _call(self, x: Tensor, edge_index: Tensor, parts: dict[str, Tensor]) -> Any:
        return self.module(x, edge_index, **parts) if self._reads_edges else self.module(x)

    def _fits(self, out: Any, count: int) -> bool:
        shapes = [(count, self.out_channels), *([(count,)] if self.out_channels == 1 else [])]
        return isinstance(out, Tensor) and out.shape in shapes


def _usual_arguments(kind: type[nn.Module]) -> dict[str, Any]:
    accepted, is_pygs = inspect.signature(kind.__init__).parameters, kind.__module__.startswith("torch_geometric.")
    usual: dict[str, Any] = USUAL_ARGUMENTS | ({"dropout": DROPOUT} if is_pygs else {})
    if is_pygs and kind.__name__ in ("GIN", "EdgeCNN"):
        usual["jk"] = "last"  # Without this linear head, their last MLP has only one hidden unit for each class.
    return {
        name: value
        for name, value in usual.items()
        if name in accepted
        and (accepted[name].default is inspect.Parameter.empty or (is_pygs and not accepted[name].default))
    }


def _edge_arguments(module: nn.Module, sizes: Sizes, suffix: str) -> list[str]:
    """PyG's models all have the arguments, and say by an attribute whether they use them."""
    accepted = inspect.signature(module.forward).parameters
    exists = {"edge_weight": sizes.weighted, "edge_attr": sizes.num_edge_features > 0, "edge_type": bool(sizes.kinds)}
    names = []
    for name, is_there in exists.items():
        if name + suffix in accepted and getattr(module, f"supports_{name}", True):
            is_required = accepted[name + suffix].default is inspect.Parameter.empty
            if is_required and name == "edge_attr" and not is_there:
                raise InputError(f"{type(module).__name__} needs edge_attr, but this graph's edges have no features.")
            names += [name + suffix] if is_there or is_required else []
    return names


def _part(edges: Edges, argument: str, relation: int = 0) -> Tensor:
    if argument.startswith("edge_type"):
        return torch.full_like(edges.index[0], relation)
    part = edges.weight if argument.startswith("edge_weight") else edges.attr
    if part is None:
        raise InputError("The network was trained with edge features. Pass edge_attr.")
    return part


def _depth(module: nn.Module, reads_kinds: bool) -> int:
    """A network that reads the kinds apart may have many layers in one step, so those are not counted."""
    from torch_geometric.nn import MessagePassing

    steps = sum(getattr(layer, "K", 1) for layer in module.modules() if isinstance(layer, MessagePassing))
    return getattr(module, "num_layers", 0) or (steps if steps and not reads_kinds else 2)


def _as_input(x: Features) -> Tensor:
    return SparseInput(x) if isinstance(x, Csr) and not torch.compiler.is_compiling() else dense(x)


def _tiny_graph(widths: dict[str, int], keys: list[Any], edge_width: int) -> MessageGraph:
    index = torch.tensor([[0, 1], [1, 0]], device="cpu")
    edges = Edges(index, torch.ones(2, device="cpu"), torch.zeros(2, edge_width, device="cpu"), 2)
    x: dict[str, Features] = {kind: torch.zeros(2, width, device="cpu") for kind, width in widths.items()}
    return MessageGraph(x, dict.fromkeys(keys, edges))

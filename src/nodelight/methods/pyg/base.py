"""What the methods that wrap a PyG network share."""

from dataclasses import KW_ONLY, replace
from typing import Any, Self

import fsspec
import torch
from pydantic import JsonValue, TypeAdapter, ValidationError
from torch import Tensor

from nodelight.class_names import check_imported, name_of
from nodelight.data.differentiable import encoded_matrix
from nodelight.errors import InputError
from nodelight.graph.attributed import PLAIN_RELATION, Graph
from nodelight.graph.features import scale_rows
from nodelight.graph.messages import Edges, MessageGraph
from nodelight.graph.sizes import Sizes
from nodelight.linalg.csr import entries
from nodelight.linalg.tensors import slices
from nodelight.methods.base import Inputs
from nodelight.methods.memory import feature_bytes
from nodelight.methods.pyg.network import USUAL_ARGUMENTS, GraphNetwork, network_class
from nodelight.methods.saving import check_file
from nodelight.methods.validated import Validated
from nodelight.settings import Count, Positive, Weight


class NetworkMethod(Validated[Inputs]):
    """Builds a user's network for the graph, and runs it on the whole graph or on sampled neighbourhoods.

    Args:
        network: A subclass of ``torch.nn.Module``, its dotted path, or the name of one of PyG's models, such as
            ``GCN``, ``GraphSAGE`` or ``GIN``.
        network_args: Its constructor's other arguments. ``in_channels`` and ``out_channels`` come from the data.
        lr: Adam's learning rate.
        weight_decay: Adam's L2 penalty.
        patience: Epochs to wait for a better validation score. None trains for all the epochs, and keeps the best.
        directed: Send messages only along the direction of a directed graph's edges, rather than both ways.
        hops: With ``batch_size``, how far a batch's neighbourhood reaches. The default is the network's depth.
        fanout: With ``batch_size``, the neighbours sampled for each node in each relation. None takes all.
    """

    network: str | type = "GCN"
    network_args: dict[str, Any] | None = None
    _: KW_ONLY
    lr: Positive = 0.01
    weight_decay: Weight = 5e-4
    patience: Count | None = 50
    directed: bool = False
    hops: Count | None = None
    fanout: Count | None = 10

    tags = replace(Validated.tags, inductive=True, uses_all_columns=True, handles_multilabel=True)
    adjustable = ("hops", "fanout")
    class_settings = ("network",)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if isinstance(network := args[0] if args else kwargs.get("network"), torch.nn.Module):
            raise InputError(
                f"Pass the class, as in network={type(network).__name__}, and its arguments in network_args."
            )
        return super().__new__(cls, *args, **kwargs)

    def __post_init__(self) -> None:
        if isinstance(self.network, type):
            self.network = name_of(self.network)
        super().__post_init__()
        self.network_class = network_class(self.network)
        try:
            TypeAdapter(dict[str, JsonValue | tuple]).validate_python(self.network_args or {}, strict=True)
        except ValidationError as error:
            name = error.errors()[0]["loc"][0]
            raise InputError(
                f"network_args: {name} must be a number, a text or a list, which a checkpoint can hold."
            ) from None

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Self:
        if "network" not in kwargs:
            check_file(checkpoint_path)
            with fsspec.open(str(checkpoint_path), "rb") as file:
                saved = torch.load(file, map_location="cpu", weights_only=True)
            check_imported(saved.get("hyper_parameters", {}).get("network"), "--model.network")
        return super().load_from_checkpoint(checkpoint_path, *args, **kwargs)

    def build_network(self, sizes: Sizes, out_channels: int) -> None:
        """Create ``self.net``. A subclass calls this from ``build``."""
        self.net = GraphNetwork(self.network_class, self.network_args or {}, sizes, out_channels)
        uses_weights = not sizes.weighted or any(name.startswith("edge_weight") for name in self.net.edge_arguments)
        self.tags = replace(self.tags, uses_weights=uses_weights)  # type: ignore[misc]

    def messages_of(self, graph: Graph) -> MessageGraph:
        """Return the graph as the network reads it."""
        if not (self.directed or graph.is_typed or graph.out_adj is None):
            self.note("Messages go both ways along each edge. --model.directed true keeps their direction.")
            graph = replace(graph, out_adj=None, named_relations=[r.both_ways() for r in graph.named_relations])
        if missing := [key for key in self.net.metadata[1] if key not in graph.messages.edges]:
            raise InputError(f"The model was trained with the relation {' '.join(missing[0])}, which this graph lacks.")
        for edges in graph.messages.edges.values() if self.batch_size else ():
            _ = edges.by_target  # It is made now, so that the loader's workers share it.
        if not graph.is_typed:
            return graph.messages
        # Under Adam a kind's influence follows the sum of a row, so one with many features would drown the others.
        x = graph.messages.x
        sums = {kind: float(entries(own).abs().sum()) / max(1, len(own)) or 1.0 for kind, own in x.items()}
        sums = self.state.setdefault("row_sums", sums)
        scaled = {
            k: scale_rows(own, torch.full((len(own),), 1 / sums[k], device=own.device))
            for k, own in x.items()
            if k in sums
        }
        return replace(graph.messages, x=x | scaled)

    def sample(self, messages: MessageGraph, seeds: dict[str, Tensor], at_random: bool = True) -> MessageGraph:
        """Return the neighbourhood that the network needs for the seeds, which are its first nodes."""
        return messages.around(seeds, self.hops or self.net.hops, self.fanout, at_random)

    def outputs(self, messages: MessageGraph, kind: str, nodes: Tensor | None = None) -> Tensor:
        """Return the network's rows for those nodes of one kind, or for all. In batches, a node's sample is fixed."""
        if self.batch_size is None:
            out = self.net(messages)[kind].float()
            return out if nodes is None else out[nodes]
        members = torch.arange(len(messages.x[kind]), device=self.data_device) if nodes is None else nodes
        batches = list(slices(len(members), self.batch_size))

        def compute(share: slice) -> Tensor:
            own = [members[rows] for rows in batches if share.start <= rows.start < share.stop]
            samples = self.cut_ahead(lambda seeds: self.sample(messages, {kind: seeds}, at_random=False), own)
            parts = [self.net(sample)[kind][: len(seeds)].to(members.device) for sample, seeds in zip(samples, own)]
            return torch.cat(parts).float()

        # A rank takes its batches one after another, since a user's network may not be safe to call from threads.
        count = self.ranks.size if self.ranks.size <= len(batches) else 1
        firsts = [batches[len(batches) * rank // count].start for rank in range(count)]
        return self.ranks.by_rows(compute, map(slice, firsts, [*firsts[1:], len(members)]))

    def given_tensors(self, x: Tensor, edge_index: Tensor, edges: dict[str, Tensor]) -> MessageGraph:
        """Return PyG's tensors with their edges untouched, so that an explainer's mask on them applies."""
        assert self.schema is not None
        weight = edges.get("edge_weight", torch.ones(edge_index.shape[1], device=edge_index.device))
        attr = edges.get("edge_attr")
        if attr is not None:
            attr = encoded_matrix(attr.view(len(attr), -1), self.schema.encoding["others"]["edges"][PLAIN_RELATION])
        own = Edges(edge_index, weight, attr, len(x))
        return MessageGraph({PLAIN_RELATION[0]: encoded_matrix(x, self.schema.encoding)}, {PLAIN_RELATION: own}).to(
            self.device
        )

    def step_bytes(self, nodes: int, edges: int) -> float:
        """PyG's layers hold a message for each edge, and its gradient."""
        graph, width = (
            self.attached.graph,
            (self.network_args or {}).get("hidden_channels", USUAL_ARGUMENTS["hidden_channels"]),
        )
        if graph.is_typed:
            nodes, edges = sum(k.num_nodes for k in graph.kinds.values()), 2 * sum(map(len, graph.relations))
        width = max(width if isinstance(width, int) else 0, self.net.out_channels)
        return 2 * feature_bytes(graph) + width * (12 * edges + 16 * nodes * self.net.hops)

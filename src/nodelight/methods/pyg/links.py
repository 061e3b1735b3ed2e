"""LinkPredictor, which trains a PyG network on the edges."""

from dataclasses import KW_ONLY, replace
from typing import Any

import torch
from torch import Tensor, nn

from nodelight.errors import InputError
from nodelight.graph.attributed import Graph
from nodelight.graph.kinds import NodeKind
from nodelight.graph.messages import MessageGraph
from nodelight.graph.sizes import Sizes
from nodelight.methods.link_prediction import LinkInputs, LinkPrediction
from nodelight.methods.pyg.base import NetworkMethod
from nodelight.settings import Count, Weight


class LinkPredictor(NetworkMethod[LinkInputs], LinkPrediction):
    """Trains your PyG network, or one of PyG's own, to predict links.

    The network is built with ``in_channels`` and ``out_channels``, and called with ``(x, edge_index)``. It returns an
    embedding. If it has a method ``decode(z, edge_index)``, that gives each pair its logit, and it is also given
    ``edge_type`` if it takes that. Otherwise a pair's logit is the dot product. With relations it is a bilinear form
    for each relation (RESCAL, Nickel et al. 2011). ``LinkPrediction`` describes the training.

    Args:
        channels: The width of the embedding.

    Example:
        >>> data = nl.Planted(90, 3, signal=3, link_holdout=0.1)
        >>> nl.fit(nl.LinkPredictor("GCN"), data, max_epochs=30).metrics["link/auc"] > 0.7
        True
    """

    _: KW_ONLY
    channels: Count = 64
    weight_decay: Weight = 0.0

    tags = replace(LinkPrediction.tags, uses_all_columns=True)

    def build(self, sizes: Sizes) -> None:
        if not sizes.has_attributes:
            sizes = sizes._replace(kinds=tuple((kind, sizes.num_features) for kind, _ in sizes.kinds))
        self.build_network(sizes, self.channels)
        self.forms = None
        if sizes.relations and not hasattr(self.net.module, "decode"):
            count = len({name for _, name, _ in sizes.relations})
            self.forms = nn.Parameter(torch.eye(self.channels, device="cpu").repeat(count, 1, 1) / self.channels**0.5)

    def messages_of(self, graph: Graph) -> MessageGraph:
        """Return the graph as the network reads it. One with relations is parted into its kinds of node again."""
        if not graph.is_typed:
            return super().messages_of(graph)
        members, x, relations = self.members_of(graph), graph.features, []
        by_name = {relation.key[1]: relation for relation in graph.relations}
        for key in (key for key in self.sizes.relations if key[1] in by_name):
            own, (first, second) = by_name[key[1]], (members[kind] for kind in key[::2])
            own = own.keep(torch.isin(own.source, first) & torch.isin(own.target, second))
            source, target = torch.searchsorted(first, own.source), torch.searchsorted(second, own.target)
            directed = own.directed or key[0] != key[2]
            relations.append(
                replace(own, key=key, shape=(len(first), len(second)), source=source, target=target, directed=directed)
            )
        # No kind borrows its neighbours' features, which would give the asked edges away.
        kinds = {kind: NodeKind(len(nodes), x[nodes]) for kind, nodes in members.items()}
        if missing := [key for key in self.sizes.relations if key[1] not in by_name]:
            raise InputError(f"The model was trained with the relation {missing[0][1]}, which this graph lacks.")
        return MessageGraph.of(kinds, relations, is_typed=True)

    def members_of(self, graph: Graph) -> dict[str, Tensor]:
        if not graph.is_typed or graph.node_type is None:
            return super().members_of(graph)
        return {kind: (graph.node_type == number).nonzero()[:, 0] for number, (kind, _) in enumerate(self.sizes.kinds)}

    def encode(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """Return what the network itself makes of these tensors. Training goes through ``embed``."""
        return self.net.module(x, edge_index)

    def embed(self, messages: MessageGraph) -> Tensor:
        outputs = self.net(messages)
        if missing := [kind for kind in messages.x if kind not in outputs]:
            raise InputError(
                f"A network for links must return a row for every kind of node, but gave none for {missing[0]}."
            )
        return torch.cat([outputs[kind] for kind in messages.x])

    def decoding_function(self) -> Any:
        if type(self).decode is not LinkPrediction.decode:
            return self.decode
        return getattr(self.net.module, "decode", self.decode if self.forms is None else self.bilinear)

    def bilinear(self, z: Tensor, edge_index: Tensor, edge_type: Tensor) -> Tensor:
        """Return ``z[source] @ forms[relation] @ z[target]`` for each link."""
        assert self.forms is not None
        order = edge_type.argsort(stable=True)
        source, target = (z.index_select(0, end) for end in edge_index[:, order])
        parts = source.split(edge_type.bincount(minlength=len(self.forms)).tolist())
        logits = (torch.cat([part @ form for part, form in zip(parts, self.forms)]) * target).sum(1)
        return logits.index_select(0, order.argsort())

    def queries(self, z: Tensor, relation: int, backwards: bool) -> Tensor | None:
        if self.forms is None or self.decoding_function() != self.bilinear:
            return super().queries(z, relation, backwards)
        return z @ (self.forms[relation].T if backwards else self.forms[relation])

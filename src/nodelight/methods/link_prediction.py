"""The base of the link models that train by gradients."""

import inspect
import math
from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torchmetrics.functional.classification import binary_auroc

from nodelight.errors import InputError
from nodelight.graph.attributed import PLAIN_RELATION, Graph
from nodelight.graph.features import dense
from nodelight.graph.links.pairs import LinkGraph
from nodelight.graph.links.triples import TripleGraph
from nodelight.graph.messages import MessageGraph
from nodelight.graph.sizes import Sizes
from nodelight.linalg.randomness import generator
from nodelight.linalg.tensors import offsets, slices
from nodelight.methods.base import Losses
from nodelight.methods.validated import Validated
from nodelight.tasks.links.decoders import Decoder, decoded_scorer
from nodelight.tasks.links.scorers import LinkScorer
from nodelight.tasks.links.task import LinkTask, ScoredLinks

VALIDATION_SHARE, MAX_VALIDATED, ASKED_SHARE = 0.05, 2_000, 0.3
RANDOM_WIDTH, HOPS, FANOUT, BLOCK_LINKS = 128, 2, 10, 2**15


class Links(NamedTuple):
    """Pairs of nodes, ``[2, P]``, and the number of each one's relation, ``[P]``."""

    index: Tensor  # type: ignore[assignment]
    relation: Tensor

    def take(self, chosen: Tensor | slice) -> "Links":
        """Return those that ``chosen`` marks or lists."""
        return Links(self.index[:, chosen], self.relation[chosen])


class Kinds(NamedTuple):
    """Each node's ``kind``, ``[N]``, and all ``nodes`` in order of kind, with where each kind ``starts``."""

    kind: Tensor
    nodes: Tensor
    starts: Tensor

    def with_rivals(self, links: Links, count: int, draws: torch.Generator | None = None) -> Links:
        """Return the links, and then ``count`` copies of them in which one end is a random node of its kind."""
        index = links.index.repeat(1, count)
        end, place = torch.rand(2, index.shape[1], generator=draws, dtype=torch.float64, device="cpu").to(index.device)
        is_first = end < 0.5
        kind = self.kind[torch.where(is_first, index[0], index[1])]
        other = self.nodes[self.starts[kind] + (place * self.starts.diff()[kind]).long()]
        index = torch.where(torch.stack([is_first, ~is_first]), other, index)
        return Links(torch.cat([links.index, index], dim=1), links.relation.repeat(count + 1))


class LinkInputs(NamedTuple):
    """A graph ready for a link model.

    Args:
        whole: All the edges that the method may see. The final embedding is made from it.
        training: The same, less the validation edges.
        members: For each kind of node in those, the nodes' numbers among all nodes.
        train: The edges to learn from, in a random order.
        val: The validation edges, and then their rivals.
    """

    whole: MessageGraph
    training: MessageGraph
    members: dict[str, Tensor]
    kinds: Kinds
    train: Links
    val: Links


class LinkPrediction(Validated[LinkInputs]):
    """The base of a link model. A subclass fills in ``build`` and ``encode``, and may replace ``decode``.

    A twentieth of the edges validate. Each step asks about some of the others, which are taken out of the graph that
    ``encode`` is given, and about as many non-edges. With ``batch_size``, a step asks about that many edges and sees a
    sample of the graph around them, as far as the method's ``hops`` and ``fanout`` if it has such settings. The epoch
    with the best ``val/auc`` answers, and its decoder gives the scores of ``links``. A graph with no features gets
    random ones, since any that were made from its edges would give the asked edges away.

    Example:
        >>> class Linear(nl.LinkPrediction):
        ...     def build(self, sizes):
        ...         self.layer = torch.nn.Linear(sizes.num_features, 8)
        ...
        ...     def encode(self, x, edge_index):
        ...         return self.layer(x)
        >>> len(nl.fit(Linear(), nl.Planted(60, 3), max_epochs=5).links(3))
        3
    """

    task = LinkTask()
    tags = replace(Validated.tags, inductive=True, needs_features=False, uses_weights=False, keeps_inputs=False)
    monitor = "val/auc"
    validation_rivals: ClassVar[int] = 10
    """How many non-edges each validation edge is ranked against."""

    @abstractmethod
    def encode(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """Return an embedding, ``[N, D]``, from dense features and edges that are listed in both directions."""

    def decode(self, z: Tensor, edge_index: Tensor) -> Tensor:
        """Return a logit for each pair of rows of ``z``. To tell relations apart, also take ``edge_type``."""
        return (z.index_select(0, edge_index[0]) * z.index_select(0, edge_index[1])).sum(1)

    def loss(self, logits: Tensor, y: Tensor) -> Tensor:
        """Return the binary cross-entropy against ``y``, which is 1 for an edge. Override it for another loss."""
        return F.binary_cross_entropy_with_logits(logits, y)

    # How the graph reaches the model

    def messages_of(self, graph: Graph) -> MessageGraph:
        """Return the graph as the model reads it: here with one kind of node, and no relations or direction."""
        return replace(graph, out_adj=None, named_relations=[]).messages

    def members_of(self, graph: Graph) -> dict[str, Tensor]:
        """Return the nodes of each kind that ``messages_of`` has."""
        return {graph.kind: torch.arange(graph.num_nodes, device=graph.adj.device)}

    def sample(self, messages: MessageGraph, seeds: dict[str, Tensor], at_random: bool = True) -> MessageGraph:
        """Return the neighbourhood that the model needs for the seeds, which are its first nodes."""
        return messages.around(seeds, getattr(self, "hops", HOPS), getattr(self, "fanout", FANOUT), at_random)

    def embed(self, messages: MessageGraph) -> Tensor:
        """Return the embedding of every node, one kind after another."""
        return self.encode(dense(messages.x[PLAIN_RELATION[0]]), messages.edges[PLAIN_RELATION].index)

    def logits(self, z: Tensor, links: Links) -> Tensor:
        """Return what the decoder makes of these links between rows of ``z``."""
        decode = self.decoding_function()
        takes_relations = "edge_type" in inspect.signature(decode).parameters
        logits = decode(z, links.index, **({"edge_type": links.relation} if takes_relations else {}))
        if logits.numel() != len(links.relation):
            raise InputError(
                f"decode must return a logit for each pair, [{len(links.relation)}], but gave {list(logits.shape)}."
            )
        return logits.flatten().float()

    def decoding_function(self) -> Any:
        """Return the ``decode`` that applies."""
        return self.decode

    def queries(self, z: Tensor, relation: int, backwards: bool) -> Tensor | None:
        """Return vectors whose dot products with other nodes' embeddings are these nodes' logits, if there are such."""
        return z if self._is_dot_product else None

    # Training

    @property
    def sizes(self) -> Sizes:
        sizes = super().sizes
        return sizes if sizes.has_attributes else sizes._replace(num_features=RANDOM_WIDTH)

    @property
    def nodes_per_step(self) -> int | None:
        """The loader deals out nodes, and each stands for an equal share of the edges."""
        return self.batch_size and math.ceil(self.batch_size * self.sizes.num_nodes / max(1, self.sizes.num_edges))

    def check(self, graph: Graph) -> None:
        if graph.num_edges < 2:
            raise InputError(f"{type(self).__name__} needs at least two edges: one to learn from, and one to validate.")

    def prepare(self, graph: Graph) -> LinkInputs:
        device, draws = graph.adj.device, generator(self.seed)
        links = self._links_of(graph.to("cpu"))
        if graph.x is None:
            graph = replace(
                graph,
                x=torch.randn(graph.num_nodes, RANDOM_WIDTH, generator=draws, device="cpu").to(device)
                / RANDOM_WIDTH**0.5,
            )
        keys = links.edges[torch.randperm(len(links.edges), generator=draws, device="cpu").numpy()]
        source, target = (torch.from_numpy(end).to(device) for end in links.ends(keys))
        edges = Links(torch.stack([source, target]), torch.from_numpy(keys // graph.num_nodes**2).to(device))
        kind = (
            torch.zeros(graph.num_nodes, device=device).long()
            if links.kind is None
            else torch.from_numpy(links.kind).to(device)
        )
        kinds = Kinds(kind, kind.argsort(stable=True), offsets(kind.bincount()))
        count = min(MAX_VALIDATED, math.ceil(VALIDATION_SHARE * len(keys))) if self.tags.validates else 0
        val, whole, members = edges.take(slice(count)), self.messages_of(graph), self.members_of(graph)
        rivals = kinds.with_rivals(val, self.validation_rivals, draws)
        return LinkInputs(whole, _without(whole, members, val), members, kinds, edges.take(slice(count, None)), rivals)

    def asked_edges(self, nodes: Tensor | None) -> Links:
        """Return the training edges that these nodes stand for, or a random share of all."""
        train, size = self.inputs.train, len(self.inputs.kinds.kind)
        count, device = len(train.relation), train.relation.device
        if nodes is None:
            return train.take(torch.randperm(count, device=device)[: math.ceil(ASKED_SHARE * count)])
        chosen = (nodes.to(device)[:, None] + torch.arange(0, count, size, device=device)).flatten()
        return train.take(chosen[chosen < count] if (chosen < count).any() else chosen % count)

    def cut(self, nodes: Tensor | None) -> Any:
        """Return the graph that a step sees, without the edges that it asks about; and those, then their rivals."""
        messages, members, edges = self.inputs.training, self.inputs.members, self.asked_edges(nodes)
        links = self.inputs.kinds.with_rivals(edges, 1)
        if not self.sizes.kinds and self.inputs.kinds.starts.numel() == 2:  # Either end of such an edge may come first.
            links = links._replace(
                index=torch.where(torch.rand_like(links.relation.float()) < 0.5, links.index, links.index.flip(0))
            )
        if nodes is not None:
            messages, members = self._around(messages, links.index.unique(), at_random=True)
        return _without(messages, members, edges), links._replace(index=_rows_of(members, links.index))

    def losses(self, nodes: Tensor | None) -> Losses:
        messages, links = self.batch(nodes)
        logits = self.logits(self.embed(messages), links)
        return {"loss": self.loss(logits, (torch.arange(len(logits), device=logits.device) < len(logits) // 2).float())}

    def validation_scores(self) -> dict[str, Tensor]:
        nodes, index = self.inputs.val.index.unique(return_inverse=True)
        z, links = self.embedding_of(self.inputs.training, nodes), Links(index, self.inputs.val.relation)
        parts = [
            self.logits(z.to(self.device), self.on_device(links.take(part)))
            for part in slices(len(links.relation), BLOCK_LINKS)
        ]
        logits = torch.cat(parts).view(self.validation_rivals + 1, -1)
        y = torch.zeros_like(logits).index_fill(0, torch.zeros(1, device=logits.device).long(), 1)
        rank = 1 + ((logits[1:] - logits[0]).sign() + 1).sum(0) / 2
        # The ranks keep apart logits so large that the metric's own sigmoid would tie them.
        order = logits.flatten().unique(return_inverse=True)[1] / logits.numel()
        auc = binary_auroc(order.cpu(), y.flatten().long().cpu())
        return {"loss": self.loss(logits[:2].flatten(), y[:2].flatten()), "auc": auc, "mrr": (1 / rank).mean()}

    # Answering

    def embedding_of(self, messages: MessageGraph, nodes: Tensor) -> Tensor:
        """Return the embedding of these distinct nodes. In batches, a node's sample is fixed."""
        if self.batch_size is None:
            return self.embed(messages).float()[_rows_of(self.inputs.members, nodes)]

        def cut(seeds: Tensor) -> tuple[MessageGraph, Tensor]:
            sample, members = self._around(messages, seeds, at_random=False)
            return sample, _rows_of(members, seeds)

        samples = self.cut_ahead(cut, nodes.split(self.inference_batch))
        parts = [self.embed(sample).float()[rows].to(nodes.device) for sample, rows in samples]
        return torch.cat(parts)

    def infer(self) -> ScoredLinks:
        z = self.embedding_of(self.inputs.whole, torch.arange(len(self.inputs.kinds.kind), device=self.data_device))
        details = {"decoder": Decoder.NAME if self._is_dot_product else self.decoding_function().__qualname__}
        return ScoredLinks(embedding=z, details=details, scorer=self.link_scorer(self.attached.graph, z.detach().cpu()))

    def link_scorer(self, graph: Graph, embedding: Tensor) -> LinkScorer:
        """Return what scores and lists the links of a graph, given its nodes' embedding on the CPU."""
        return decoded_scorer(graph.to("cpu"), MethodDecoder(embedding, self), self.state.get("relations"))

    @property
    def _is_dot_product(self) -> bool:
        return getattr(self.decoding_function(), "__func__", None) is LinkPrediction.decode

    def _links_of(self, graph: Graph) -> LinkGraph | TripleGraph:
        if graph.is_typed != bool(self.sizes.relations):
            raise InputError("The model's graph and this one must both have relations, or both lack them.")
        if not graph.is_typed:
            return LinkGraph.of(graph)
        links = TripleGraph.of(graph, self.state.get("relations"))
        self.state["relations"] = dict(zip(links.names, links.directed.tolist()))
        return links

    def _around(self, messages: MessageGraph, nodes: Tensor, at_random: bool) -> tuple[MessageGraph, dict[str, Tensor]]:
        """The sample around these nodes, and the numbers that its members have among all nodes."""
        members = self.inputs.members
        places = {kind: torch.searchsorted(own, nodes).clamp(max=len(own) - 1) for kind, own in members.items()}
        seeds = {kind: place[members[kind][place] == nodes] for kind, place in places.items()}
        sample = self.sample(messages, seeds, at_random)
        return sample, {kind: own[sample.nodes[kind]] for kind, own in members.items()}


class MethodDecoder(Decoder):
    """A method's decoder, which runs wherever its weights are."""

    def __init__(self, embedding: Tensor, method: LinkPrediction) -> None:
        super().__init__(embedding)
        self.method = method

    @torch.no_grad()
    def logits(self, source: Tensor, target: Tensor, relation: Tensor) -> Tensor:
        nodes, index = torch.stack([source, target]).unique(return_inverse=True)
        device = self.method.device
        with self.method.evaluating():
            return self.method.logits(
                self.embedding[nodes].to(device), Links(index.to(device), relation.to(device))
            ).cpu()

    @torch.no_grad()
    def queries(self, nodes: Tensor, relation: int, backwards: bool) -> Tensor | None:
        vectors = self.method.queries(self.embedding[nodes].to(self.method.device), relation, backwards)
        return None if vectors is None else vectors.cpu()


def _without(messages: MessageGraph, members: dict[str, Tensor], links: Links) -> MessageGraph:
    """The graph with no edge between the ends of any of these links, in either direction or any relation."""

    def pair_keys(first: Tensor, second: Tensor) -> Tensor:
        return torch.minimum(first, second) << 32 | torch.maximum(first, second)

    asked = pair_keys(*links.index)
    return replace(
        messages,
        edges={
            key: own.keep(~torch.isin(pair_keys(members[key[0]][own.index[0]], members[key[2]][own.index[1]]), asked))
            for key, own in messages.edges.items()
        },
    )


def _rows_of(members: dict[str, Tensor], nodes: Tensor) -> Tensor:
    """The rows that these nodes have in an embedding of the members, one kind after another."""
    known, order = torch.cat(list(members.values())).sort()
    return order[torch.searchsorted(known, nodes.contiguous())]

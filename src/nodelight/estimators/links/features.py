"""The numbers that describe a pair of nodes to the trees. All of them come from one graph and the attributes."""

from functools import cached_property

import numpy as np
import scipy
from scipy.sparse import csr_array, diags_array, eye_array

from nodelight.estimators.links.attributes import Attributes, unit
from nodelight.graph.links.indices import affordable_ties, similar_items
from nodelight.graph.links.pairs import LinkGraph, contains
from nodelight.graph.links.products import row_dots
from nodelight.linalg.scipy_rows import Matrix, entry_rows, pruned_product, times, topk_per_row, with_values
from nodelight.linalg.threads import run_jobs

HUB_DEGREE, TWO_STEP_NODES, CACHED_NODES = 256, 128, 150_000
RANDOM_WIDTH, RANDOM_HOPS, ATTRIBUTE_HOPS = 32, (3, 8), (1, 2, 6)
RANKS, LARGE_RANKS, LARGE_NODES = (16, 64), (8, 32), 200_000
AGREED_WIDTH = 64
HALF_LIVES = (0.01, 0.05, 0.25)
"""In shares of the log."""
ROW_HALF_LIVES = (0.002, *HALF_LIVES, np.inf)
PROFILE_TERMS, CLOSEST_PEERS = 256, 16
MIN_PEERS, MAX_PEERS, PEER_ENTRIES, POPULARITY_DAMPING = 32, 1024, 2**23, 0.3
PERIODS, LATEST_EDGES, SUCCESSION_WINDOW, MAX_SUCCESSIONS = 32, 20, 8, 10_000_000

Columns = dict[str, np.ndarray]
Products = dict[str, tuple[Matrix, Matrix]]


class PairFeatures:
    """Describes pairs by their ends, the short paths between them, their attributes and their recent activity.

    Saved trees read the columns by position, so a change to them needs a migration.
    """

    def __init__(self, links: LinkGraph, attributes: Attributes | None, seed: int) -> None:
        self.links, self.attributes = links, attributes
        self.share = (1 / np.maximum(links.degree, 1)).astype(np.float32)
        self.strength = links.strength.sum(axis=1)
        self.ties = links.capped(HUB_DEGREE)
        self.step = with_values(self.ties, self.ties.data / self.strength[entry_rows(self.ties)])
        self.of_node: Columns = {
            "degree": links.degree,
            "mean_weight": self.strength * self.share,
            "neighbour_degree": links.adj @ np.log1p(links.degree) * self.share,
            "share_of_neighbours": links.adj @ self.share,
        }
        # Each of these gives the dot product of the first end's row in one matrix with the second end's in the other.
        self.products: Products
        draws, size = np.random.default_rng(seed), links.num_nodes
        ranks = RANKS if size <= LARGE_NODES else LARGE_RANKS
        basis, noise = (draws.standard_normal((size, n), np.float32) for n in (min(size, ranks[-1]), RANDOM_WIDTH))
        (self.products, spectrum), of_attributes, of_noise = run_jobs(
            lambda: self._spectrum(basis, ranks),
            lambda: {} if attributes is None else self._of_attributes(attributes),
            lambda: self._smoothed("random", noise, RANDOM_HOPS),
        )
        self.products |= of_noise | of_attributes
        if attributes is not None:
            self.of_node |= {f"coordinate_{index}": values for index, values in enumerate(attributes.coordinates.T)}
        if links.directed:
            for name, points in (("out", links.points_out), ("in", links.points_in)):
                self.of_node[name] = with_values(links.adj, points).sum(axis=1) * self.share
        if links.time is not None:
            self._add_time(spectrum)

    def __call__(self, keys: np.ndarray) -> Columns:
        """The columns for these pairs, by name."""
        u, v = self.links.ends(keys)
        columns = self._shared_neighbours(u, v) | self._three_steps(u, v)
        for name, values in self.of_node.items():
            columns[f"first_{name}"], columns[f"second_{name}"] = values[u], values[v]
        columns |= {name: row_dots(left, right, u, v) for name, (left, right) in self.products.items()}
        if self.attributes is not None:
            columns |= {f"column_{index}": values for index, values in enumerate(self.attributes.agreement(u, v))}
        if self.links.time is not None:
            for name in ("last_age", "first_age", "mean_age"):
                columns[f"since_{name}"] = self.of_node["last_age"][u] - self.of_node[name][v]
            for life in HALF_LIVES:
                columns[f"both_recent_{life}"] = columns[f"first_recent_{life}"] * columns[f"second_recent_{life}"]
        return columns

    def further(self, keys: np.ndarray) -> Columns:
        """The columns that only two kinds of node have, or a log with repeats."""
        links, (u, v) = self.links, self.links.ends(keys)
        columns = {name: row_dots(left, right, u, v) for name, (left, right) in self.kind_products.items()}
        if links.repeats:
            edge = np.where(contains(links.edges, keys), links.edges.searchsorted(keys), -1)
            of_edge, of_node = self._row_counts
            columns |= {name: np.append(values, 0)[edge] for name, values in of_edge.items()}
            for name, values in of_node.items():
                columns |= {f"first_{name}": values[u], f"second_{name}": values[v]}
                columns[f"both_{name}"] = values[u] * values[v]
                columns[f"share_of_{name}"] = columns[name] / np.sqrt(values[u] * values[v] + 1e-9)
        return columns

    @cached_property
    def kind_products(self) -> dict[str, tuple[csr_array, csr_array]]:
        """On two kinds of node: the votes of users with like items, and how one end's words match the other's items."""
        links = self.links
        if links.kind is None:
            return {}
        root, ties, (users, items) = np.sqrt(self.share), affordable_ties(links), links.sides
        from_users = diags_array(root * (links.kind == 0), dtype=np.float32) @ links.adj
        to_users = with_values(ties, root[entry_rows(ties)] * root[ties.indices])
        width = int(np.clip(PEER_ENTRIES // len(users), MIN_PEERS, MAX_PEERS))
        peers = pruned_product(from_users, to_users, width)
        peers = with_values(peers, peers.data * (entry_rows(peers) != peers.indices))
        damped = with_values(links.adj, self.share[entry_rows(links.adj)] ** POPULARITY_DAMPING)
        alike = eye_array(links.num_nodes, dtype=np.float32, format="csc")[:, items].tocsr() @ similar_items(
            links, items
        )
        products = {
            "peers": (_shares(peers), damped),
            "close_peers": (_shares(peers.power(2)), links.adj),
            "closest_peers": (peers.power(4), damped),
            "close_items": (links.adj, alike.power(2)),
            "closest_items": (links.adj, alike.power(5)),
        }
        if self.attributes is None or (terms := self.attributes.terms) is None:
            return products
        profile = pruned_product(diags_array(self.share) @ links.adj, terms, min(width, PROFILE_TERMS))
        peers_items = pruned_product(_shares(topk_per_row(peers, CLOSEST_PEERS)), links.adj, min(width, PROFILE_TERMS))
        return products | {
            "first_profile": (profile, terms),
            "second_profile": (terms, profile),
            "profile_share": (_shares(profile.power(2)), terms),
            "like_items": (links.adj, self.attributes.like_nodes),
            "peers_like_items": (peers_items, self.attributes.like_nodes),
        }

    @cached_property
    def _row_counts(self) -> tuple[Columns, Columns]:
        """How many rows each edge and each node has had lately, and over what time each edge had them."""
        links, (first, last) = self.links, self.links.edge_ages
        of_edge = {f"rows_{life}": links.recent_rows(life) for life in ROW_HALF_LIVES}
        of_node = {name: links.matrix(values).sum(axis=1) for name, values in of_edge.items()}
        upward = np.bincount(links.edge_of_row, links.source < links.target, len(links.edges))
        replies = np.minimum(upward, of_edge["rows_inf"] - upward) * links.directed
        return of_edge | {"last_row": 1 - last, "span": first - last, "replies": replies}, of_node

    @property
    def embedding(self) -> np.ndarray:
        """Unit rows that are close for nodes with like surroundings: smoothed attributes, or else random vectors."""
        return self.products["attributes_2" if self.attributes else f"random_{RANDOM_HOPS[0]}"][0]

    def two_steps(self, nodes: np.ndarray) -> csr_array:
        """For each of these nodes, the nodes that two steps most often lead to, each divided by its degree."""
        reached = pruned_product(self.ties[nodes], self.step, TWO_STEP_NODES)
        return with_values(reached, reached.data * self.share[reached.indices])

    @cached_property
    def all_two_steps(self) -> csr_array:
        """``two_steps`` of every node."""
        return self.two_steps(np.arange(self.links.num_nodes))

    def _shared_neighbours(self, u: np.ndarray, v: np.ndarray) -> Columns:
        links = self.links
        sums: Columns = {"resource_allocation": np.zeros(len(u))}
        if links.kind is not None:
            return sums
        for pair, first, second in links.shared_neighbours(u, v):
            middle, weight = links.adj.indices[first], links.strength.data
            share = self.share[middle]
            terms = {
                "resource_allocation": share,
                "common_neighbours": np.ones(len(pair)),
                "adamic_adar": 1 / np.log(np.maximum(links.degree[middle], 2)),
                "weighted_allocation": weight[first] * weight[second] / self.strength[middle],
            }
            if links.directed:
                ways = {"out": links.points_out, "in": links.points_in}
                terms |= {f"{a}_{b}": ways[a][first] * ways[b][second] * share for a in ways for b in ways}
            if links.time is not None:
                terms["both_fresh"] = self.freshness[first] * self.freshness[second] * np.sqrt(share)
                terms["either_fresh"] = (self.freshness[first] + self.freshness[second]) * np.sqrt(share)
            sums |= {name: sums.get(name, 0) + np.bincount(pair, term, len(u)) for name, term in terms.items()}
        union = links.degree[u] + links.degree[v] - sums["common_neighbours"]
        return sums | {"jaccard": sums["common_neighbours"] / np.maximum(union, 1)}

    def _three_steps(self, u: np.ndarray, v: np.ndarray) -> Columns:
        """On two kinds of node, these are the votes of similar users and of similar items."""
        if self.links.num_nodes <= CACHED_NODES:
            reached, (row_u, row_v) = self.all_two_steps, (u, v)
        else:
            nodes, rows = np.unique(np.concatenate([u, v]), return_inverse=True)
            reached, (row_u, row_v) = self.two_steps(nodes), rows.reshape(2, -1)
        onward, back = row_dots(reached, self.ties, row_u, v), row_dots(reached, self.ties, row_v, u)
        return {
            "paths_onward": onward,
            "paths_back": back,
            "paths_of_first": (onward + back) * self.share[u],
            "paths_of_second": (onward + back) * self.share[v],
            "paths_of_both": (onward + back) * np.sqrt(self.share[u] * self.share[v]),
            "degree_product": self.links.degree[u] * self.links.degree[v],
        }

    def _spectrum(self, basis: np.ndarray, ranks: tuple[int, int]) -> tuple[Products, np.ndarray]:
        """The adjacency matrix rebuilt at two low ranks, and its eigenvectors, scaled by their eigenvalues."""
        damping = diags_array((self.strength + self.strength.mean() + np.float32(1e-9)) ** -0.25)
        operator = (damping @ self.links.strength @ damping).tocsr()
        for _ in range(3):
            basis = scipy.linalg.qr(times(operator, times(operator, basis)), mode="economic", check_finite=False)[0]
        values, axes = np.linalg.eigh(basis.T @ times(operator, basis))
        order = np.argsort(-abs(values))
        # Rounding gives a lone node a tiny vector, which a cosine would blow up.
        values, vectors = values[order], basis @ axes[:, order] * (self.links.degree > 0)[:, None]
        products: Products = {}
        for name, rank in zip(("coarse", "fine"), ranks):
            signed = vectors[:, :rank] * values[:rank]
            products[f"{name}_rank"] = signed, vectors[:, :rank]
            products[f"{name}_cosine"] = unit(signed), unit(signed) * np.sign(values[:rank])
        return products, vectors * abs(values)

    def _smoothed(self, name: str, x: np.ndarray, hops: tuple[int, ...]) -> Products:
        """Compare the rows of ``x`` after each of these numbers of steps of D^-1/2 (A + I) D^-1/2."""
        products: Products = {}
        for hop in range(1, hops[-1] + 1):
            x = times(self._smoother, x)
            if hop in hops:
                products[f"{name}_{hop}"] = (unit(x),) * 2
        return products

    @cached_property
    def _smoother(self) -> csr_array:
        scale = diags_array((self.strength + 1) ** -0.5)
        return (scale @ (self.links.strength + eye_array(len(self.strength), dtype=np.float32)) @ scale).tocsr()

    def _of_attributes(self, attributes: Attributes) -> Products:
        x = attributes.vectors
        around = unit(times(self.links.strength, x))
        products: Products = {"attributes": (x, x), "around": (around, around)}
        products |= {"first_fits": (x, around), "second_fits": (around, x)}
        products |= self._smoothed("attributes", x, ATTRIBUTE_HOPS)
        # Canonical correlation between the ends of the edges finds the directions that linked nodes agree on.
        scaled, spread = x * np.sqrt(self.share)[:, None], (x.T @ x).astype(float)
        ridge = (0.5 * spread.diagonal().mean() + 1e-6) * np.eye(len(spread))
        agreement, axes = scipy.linalg.eigh(scaled.T @ (self.links.adj @ scaled), spread + ridge)
        agreed = x @ (axes * agreement.clip(min=0))[:, -min(AGREED_WIDTH, (len(axes) + 1) // 2) :].astype(np.float32)
        products |= self._smoothed("agreed", agreed, (2,))
        own, smoothed = unit(agreed), products["agreed_2"][0]
        return products | {"agreed": (own, own), "first_agrees": (own, smoothed), "second_agrees": (smoothed, own)}

    def _add_time(self, spectrum: np.ndarray) -> None:
        links = self.links
        first, last = links.edge_ages
        self.freshness = links.matrix(0.5 ** (last / HALF_LIVES[1])).data
        self.of_node |= {f"recent_{life}": links.recent_degree(life) for life in HALF_LIVES}
        self.of_node["first_age"] = links.matrix(first).max(axis=1).toarray().ravel()
        self.of_node["last_age"] = 1 - links.matrix(1 - last).max(axis=1).toarray().ravel()
        self.of_node["mean_age"] = links.matrix(first).sum(axis=1) * self.share
        slots = np.concatenate([links.source, links.target]) * PERIODS + np.tile(links.age * PERIODS, 2).astype(int)
        activity = np.bincount(slots, minlength=links.num_nodes * PERIODS).reshape(-1, PERIODS)
        self.products["active_together"] = (unit(np.sqrt(activity, dtype=np.float32)),) * 2

        # Each node's neighbours in its own order of time, latest first.
        owner = entry_rows(links.adj)
        sequence = links.adj.indices[np.lexsort((links.matrix(last).data, owner))]
        place = np.arange(len(owner)) - links.adj.indptr[owner]
        shape, is_latest = links.adj.shape, place < LATEST_EDGES
        latest = csr_array(((0.9**place)[is_latest].astype(np.float32), (owner[is_latest], sequence[is_latest])), shape)
        taste, directions = unit(latest @ unit(spectrum)), unit(spectrum)
        succession = csr_array(shape, dtype=np.float32)
        for gap in range(1, np.clip(MAX_SUCCESSIONS // max(1, len(owner)), 1, SUCCESSION_WINDOW) + 1):
            later = np.flatnonzero(place >= gap)
            succession += csr_array((np.ones(len(later), np.float32), (sequence[later - gap], sequence[later])), shape)
        succession = succession + succession.T
        succession = with_values(succession, succession.data * np.sqrt(self.share[succession.indices]))
        succession = topk_per_row(succession, HUB_DEGREE)
        self.products |= {"first_taste": (taste, directions), "second_taste": (directions, taste)}
        self.products |= {"follows_first": (latest, succession), "follows_second": (succession, latest)}


def _shares(matrix: csr_array) -> csr_array:
    """Each entry as a share of its row's sum."""
    return with_values(matrix, matrix.data / (matrix.sum(axis=1) + np.float32(1e-30))[entry_rows(matrix)])

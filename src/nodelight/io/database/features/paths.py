"""The ways along the keys from the target to the rows that describe it."""

from collections.abc import Iterator
from typing import NamedTuple

from nodelight.io.database.schema.layout import Layout, Link
from nodelight.io.database.schema.names import singular

MAX_STEPS, MAX_UP = 3, 2
MAX_PATHS = 24


class Anchor(NamedTuple):
    """One row for each example: the target's own, or one that it leads to.

    Args:
        table: That row's.
        up: The links that lead to it.
        latest: If given, they start from the latest row that points to the target by this link.
    """

    table: str
    up: tuple[Link, ...] = ()
    latest: Link | None = None

    @property
    def steps(self) -> int:
        return len(self.up) + (self.latest is not None)

    def title(self, layout: Layout) -> str:
        """Return what the user would call that row, such as "its account's district". It is "" for the target."""
        names = "'s ".join(link_title(layout, link) for link in self.up)
        return f"its {'latest ' if self.latest else ''}{names}" if names else ""


class Path(NamedTuple):
    """The rows that point to an anchor, through the links of ``down`` in turn."""

    anchor: Anchor
    down: tuple[Link, ...]

    @property
    def table(self) -> str:
        return self.down[-1].table

    @property
    def steps(self) -> int:
        return self.anchor.steps + len(self.down)


def link_title(layout: Layout, link: Link) -> str:
    """Return the parent's name in the singular, with the link's if the same table has another to it."""
    alike = [other for other in layout.links_from(link.table) if other.parent == link.parent]
    return singular(link.parent) + (f" ({link.name})" if len(alike) > 1 or link.table == link.parent else "")


def ways_up(layout: Layout, table: str, most: int, skipped: tuple[Link, ...] = ()) -> Iterator[tuple[Link, ...]]:
    """Give each chain of up to ``most`` links from a table to its parents, with no link used twice."""
    for link in layout.links_from(table) if most else ():
        if link not in skipped:
            yield (link,)
            yield from ((link, *rest) for rest in ways_up(layout, link.parent, most - 1, (*skipped, link)))


def ways_down(layout: Layout, table: str, most: int, skipped: tuple[Link, ...] = ()) -> Iterator[tuple[Link, ...]]:
    """Give each chain of up to ``most`` links from a table to those that point to it."""
    for link in layout.links_to(table) if most else ():
        if link not in skipped:
            yield (link,)
            yield from ((link, *rest) for rest in ways_down(layout, link.table, most - 1, (*skipped, link)))


def find_anchors(layout: Layout, target: str, lasting: list[tuple[Link, Link]]) -> list[Anchor]:
    """Return the target, its parents and theirs, and the parents of its latest rows.

    Args:
        lasting: Links to the target, each with another link of the same table whose value seldom changes.
    """
    parents = [Anchor(up[-1].parent, up) for up in ways_up(layout, target, MAX_UP)]
    return [Anchor(target), *parents, *(Anchor(other.parent, (other,), link) for link, other in lasting)]


def find_paths(layout: Layout, anchors: list[Anchor]) -> list[Path]:
    """Return the shortest paths from these anchors. None comes down through the same table twice."""
    paths = [
        Path(anchor, down)
        for anchor in anchors
        for down in ways_down(layout, anchor.table, MAX_STEPS - anchor.steps)
        if len(down) == 1 or len({anchor.table, *(link.table for link in down)}) > len(down)
    ]
    return sorted(paths, key=lambda path: (path.steps, path.anchor.steps))[:MAX_PATHS]


def path_title(path: Path, paths: list[Path]) -> str:
    """Return the name of a path's rows, with what tells them from another path's rows of the same table."""
    rivals = [other for other in paths if other != path and (other.anchor, other.table) == (path.anchor, path.table)]
    if not rivals:
        return path.table
    return f"{path.table} (by {', '.join(link.name for link in reversed(path.down))})"

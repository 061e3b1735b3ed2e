"""Write SciPy's documentation as a graph: public functions are nodes, and their "See Also" references are edges.

Usage: python examples/scipy_graph.py FOLDER
"""

import csv
import importlib
import inspect
import re
import sys
from pathlib import Path

PACKAGES = [
    *(
        "fft",
        "integrate",
        "interpolate",
        "linalg",
        "ndimage",
        "optimize",
        "signal",
        "signal.windows",
        "special",
        "stats",
    ),
    *("cluster.hierarchy", "sparse", "sparse.csgraph", "sparse.linalg", "spatial", "spatial.distance"),
]


def documented_functions() -> dict[str, str]:
    """Each function's docstring, by a name such as ``linalg.svd``."""
    found = {}
    for package in PACKAGES:
        module = importlib.import_module(f"scipy.{package}")
        for name in sorted(module.__all__):
            member = getattr(module, name, None)
            if callable(member) and not inspect.isclass(member) and (text := inspect.getdoc(member)):
                found[f"{package}.{name}"] = text
    return found


def summary(text: str) -> str:
    """The first paragraph, after any signature that a compiled function starts with."""
    paragraphs = (" ".join(part.split()) for part in text.split("\n\n"))
    return next((part for part in paragraphs if not re.match(r"\w+\(.*\)$", part)), "")


def references(text: str) -> list[str]:
    """The names in the "See Also" section, less their descriptions."""
    section = re.search(r"\nSee [Aa]lso\n-+\n(.*?)(?=\n[^\n]+\n-{3,}|\Z)", text, re.DOTALL)
    lines = re.sub(r":\w+:", "", section[1]).splitlines() if section else []
    return [
        name for line in lines if not line.startswith(" ") for name in re.findall(r"[\w.]+", line.partition(":")[0])
    ]


def write_graph(folder: Path) -> None:
    functions = documented_functions()
    nodes = [(name, summary(text), name.partition(".")[0]) for name, text in functions.items()]
    edges = [
        (name, target)
        for name, text in functions.items()
        for cited in references(text)
        for target in (cited.removeprefix("scipy."), f"{name.rpartition('.')[0]}.{cited}")
        if target in functions
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in (("nodes", [("id", "summary", "label"), *nodes]), ("edges", [("source", "target"), *edges])):
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    print(f"Wrote {len(nodes):,} nodes and {len(edges):,} references to {folder}")


if __name__ == "__main__":
    write_graph(Path(sys.argv[1] if len(sys.argv) > 1 else "data/scipy"))

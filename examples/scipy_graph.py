"""Write SciPy's documentation as a graph: public functions are nodes, and their "See Also" references are edges.

Usage: python examples/scipy_graph.py FOLDER
"""

import csv
import importlib
import inspect
import re
import sys
from pathlib import Path

PACKAGES = (
    "fft",
    "integrate",
    "interpolate",
    "linalg",
    "ndimage",
    "optimize",
    "signal",
    "sparse",
    "spatial",
    "special",
    "stats",
)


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
    """The prose before the first section, less the signatures that compiled functions start with."""
    prose = re.split(r"\n[^\n]+\n-{3,}", text)[0]
    return " ".join(line.strip() for line in prose.splitlines() if not re.fullmatch(r"\w+\(.*\)", line.strip()))[
        :600
    ].strip()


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
        for name, text, package in ((name, functions[name], package) for name, _, package in nodes)
        for cited in references(text)
        for target in (cited.removeprefix("scipy."), f"{package}.{cited}")
        if target in functions
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in (("nodes", [("id", "summary", "label"), *nodes]), ("edges", [("source", "target"), *edges])):
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    print(f"Wrote {len(nodes):,} nodes and {len(edges):,} references to {folder}")


if __name__ == "__main__":
    write_graph(Path(sys.argv[1] if len(sys.argv) > 1 else "data/scipy"))

"""Time and memory of every command and method, from the command line and from Python, with the peers. Linux only.

Cells that runs/bench holds already are not run again; delete that folder to start afresh. Leave the machine idle.
"""

import argparse
import logging
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import nodelight as nl
from benchmarks import peers, planted
from benchmarks.common import METHODS, ROOT, make, publish, recall, remember, table
from benchmarks.processes import run_python
from nodelight.linalg.svd import truncated_svd

GRAPHS = {"100": "100 nodes", "10000": "10,000", "1000000": "1,000,000", "twitch_de": "Twitch DE"}
NUM_BLOCKS, WIDTH, EPOCHS = 5, 32, 3
DEFAULTS = ["AutoCluster", "AutoClassify", "AutoRegress", "AutoLink"]
FITS = [*DEFAULTS, *(name for name in METHODS if name not in DEFAULTS)]
FITS += ["NodeClassifier", "NodeRegressor", "LinkPredictor", "ComplEx"]
TOOLS = {
    "inspect": ("inspect {data}", None, None),
    "predict, after AutoClassify": ("predict --ckpt_path {run} --out predicted", "AutoClassify", "predict"),
    "similar": ("similar {run} 1", "AutoCluster", "similar", 1),
    "explain, after AutoClassify": ("explain {run} 1", "AutoClassify", "explain", 1),
    "rank": ("rank {run}", "AutoCluster", "rank"),
    "export": ("export {run} --out graph.graphml", "AutoCluster", "export", "graphml", "graph.graphml"),
    "links, after AutoLink": ("links {run}", "AutoLink", "links"),
    "links --for, after AutoLink": ("links {run} --for 1", "AutoLink", "links", 20, 1),
    "links, after AutoCluster": ("links {run}", "AutoCluster", "links"),
}
"""Each one's command line, the method whose run it reads, and the same as a call of that run's ``Result``."""
PEERS = {
    "AutoCluster": ("pandas and igraph's Leiden", peers.LEIDEN),
    "AutoClassify": ("pandas and LightGBM", peers.CLASSIFIER),
    "AutoRegress": ("pandas and LightGBM's regressor", peers.REGRESSOR),
    "inspect": ("pandas' `read_csv` and `describe`", peers.READING),
    "rank": ("pandas and igraph's PageRank", peers.PAGERANK),
    "export": ("igraph's GraphML, with no columns or layout", peers.GRAPHML),
}
IMPORTS = {"importing pandas and SciPy": "import pandas, scipy.sparse", "importing Lightning": "import lightning"}


def write_graph(name):
    """Write edges.csv, nodes.csv with a label and a number, and x.npy. Real features are cut to that width."""
    draws = np.random.default_rng(0)
    if name.isdigit():
        edges, labels = planted.blocks([int(name) // NUM_BLOCKS] * NUM_BLOCKS, 10, 0.3)
        x = draws.standard_normal((len(labels), WIDTH), np.float32)
        x += draws.standard_normal((NUM_BLOCKS, WIDTH), np.float32)[labels] / 4
    else:
        graph = nl.Files(path=ROOT / "data/tables" / name).dataset.graph
        edges, labels = np.stack([graph.adj.row, graph.adj.col], 1)[graph.adj.row < graph.adj.col], graph.y.numpy()
        x = truncated_svd(graph.x, WIDTH)[0].numpy()
    pd.DataFrame(draws.permutation(edges), columns=["source", "target"]).to_csv("edges.csv", index=False)
    nodes = {"id": np.arange(len(x)), "label": labels, "value": (labels + draws.standard_normal(len(x))).round(3)}
    pd.DataFrame(nodes).to_csv("nodes.csv", index=False)
    np.save("x.npy", x)


def settings_of(name):
    """The settings of the method, the data and the Trainer."""
    kind, data = getattr(nl, name), {"edges": "edges.csv", "nodes": "nodes.csv", "features": "x.npy"}
    data |= {"label": "value", "ignore": "label"} if "Regress" in name else {"label": "label", "ignore": "value"}
    data |= {"known_share": 0.5} if kind.task.supervised else {}
    if name in DEFAULTS:
        return {}, data, {}
    wanted = {"num_clusters": NUM_BLOCKS, "pretrain_epochs": 1}
    return {k: v for k, v in wanted.items() if k in make(name).settings}, data, {"max_epochs": EPOCHS}


def flags(**groups):
    return " ".join(f"--{group}.{name} {value}" for group, own in groups.items() for name, value in own.items())


def from_the_command_line(name):
    if name in TOOLS:
        line, method, *_ = TOOLS[name]
        if method and not Path(method).exists():
            from_the_command_line(method)
        line = line.format(run=method, data=flags(data=settings_of("AutoCluster")[1]))
    else:
        shutil.rmtree(name, ignore_errors=True)
        line = f"fit --model {name} {flags(**dict(zip(('model', 'data', 'trainer'), settings_of(name))))} --out {name}"
    Path("graph.graphml").unlink(missing_ok=True)
    shutil.rmtree("predicted", ignore_errors=True)
    return run_python("-m", "nodelight", *line.split())


def from_python(name):
    """The seconds of the call, in a process that has its libraries loaded. A fit writes no folder."""
    Path("graph.graphml").unlink(missing_ok=True)
    began = time.perf_counter()
    if name == "inspect":
        nl.Files(**settings_of("AutoCluster")[1]).describe(0)
    elif name in TOOLS:
        _, method, call, *arguments = TOOLS[name]
        getattr(nl.load(method), call)(*arguments)
    else:
        model, data, trainer = settings_of(name)
        nl.fit(getattr(nl, name)(**model), nl.Files(**data), enable_progress_bar=False, **trainer)
    return time.perf_counter() - began


def measure(name, graph):
    """The shortest commands give the median of three runs. At a million nodes, Python's call is not timed apart."""
    programs = dict(PEERS.values()) | IMPORTS
    once = (lambda: run_python("-c", programs[name])) if name in programs else lambda: from_the_command_line(name)
    is_compared = graph == "100" and (name not in FITS or name in DEFAULTS)
    usage = sorted(once() for _ in range(3))[1] if is_compared else once()
    figures = {"command": usage.seconds, "gib": usage.gib, "silence": 0 if name in programs else usage.silence}
    if name in FITS and name not in DEFAULTS:
        shutil.rmtree(name)
    if name not in programs and graph != "1000000":
        figures["python"] = min(from_python(name) for _ in range(1 + (graph == "100")))
    return figures


def names():
    for name in (*FITS, *TOOLS):
        yield name
        yield from PEERS.get(name, ())[:1]
    yield from IMPORTS


def cell(name, graph):
    if (figures := recall("commands", f"{name}-{graph}")) is None:
        return "" if name in IMPORTS else "not run"
    times = [f"{own:.2g}" if own < 10 else f"{own:.0f}" for own in map(figures.get, ("command", "python")) if own]
    return f"{' / '.join(times)} s, {figures['gib']:.1f} GiB"


def title(name):
    command, comma, rest = name.partition(",")
    return f"`fit` {name}" if name in FITS else f"`{command}`{comma}{rest}" if name in TOOLS else f"*{name}*"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="*", default=list(GRAPHS), choices=list(GRAPHS))
    parser.add_argument("--only", nargs="+", default=list(names()), help="the names of some rows")
    args = parser.parse_args()
    logging.getLogger("nodelight").setLevel(logging.WARNING)
    os.environ["NODELIGHT_CACHE"] = "off"
    for graph in args.graphs:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            write_graph(graph)
            for name in args.only:
                if recall("commands", f"{name}-{graph}") is None and (graph == "100" or name not in IMPORTS):
                    remember("commands", f"{name}-{graph}", figures := measure(name, graph))
                    print(graph, name, cell(name, graph), f"silent for {figures['silence']:.1f} s", flush=True)
            os.chdir(ROOT)
    text = table(["command", *GRAPHS.values()], ([title(n), *(cell(n, graph) for graph in GRAPHS)] for n in names()))
    every = (recall("commands", f"{name}-{graph}") for name in names() for graph in GRAPHS)
    silence = max(figures["silence"] for figures in every if figures)
    publish(
        "performance.md",
        "commands",
        f"{text}\n\nThe longest that any of our commands printed nothing was {silence:.1f} s.",
    )


if __name__ == "__main__":
    main()

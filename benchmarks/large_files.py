"""A graph that is larger than memory, and a large export. Usage: python -m benchmarks.large_files. Linux only."""

import os
import resource
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import planted
from benchmarks.common import ROOT, publish, table
from benchmarks.processes import run_python

NUM_NODES, WIDTH, LIMIT_GIB = 500_000, 2304, 2


def beyond_memory():
    """DAEGC's large config on wide features, from an empty store, with and without ``ulimit -d``."""
    edges, block = planted.blocks([NUM_NODES // 20] * 20, 10, 0.3)
    pd.DataFrame(edges, columns=["source", "target"]).to_parquet("edges.parquet")
    pd.DataFrame({"id": np.arange(NUM_NODES), "label": block}).to_parquet("nodes.parquet")
    draws, x = np.random.default_rng(0), np.lib.format.open_memmap("x.npy", "w+", np.float32, (NUM_NODES, WIDTH))
    centres = draws.standard_normal((20, WIDTH), np.float32) / 20
    for rows in np.array_split(np.arange(NUM_NODES), 50):
        x[rows] = draws.random((len(rows), WIDTH), np.float32) + centres[block[rows]]
    line = f"-m nodelight fit --config {ROOT}/configs/daegc/large.yaml --data Files --data.edges edges.parquet"
    line += " --data.nodes nodes.parquet --data.features x.npy --data.batch_size 4096 --data.nodes_per_epoch 40960"

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (LIMIT_GIB * 2**30,) * 2)

    with tempfile.TemporaryDirectory() as store:
        capped = run_python(*line.split(), "--report=false", "--out=capped", preexec_fn=limit, NODELIGHT_CACHE=store)
        size = sum(path.stat().st_size for path in Path(store).rglob("*")) / 2**30
    free = run_python(*line.split(), "--report=false", "--out=free")
    names = "predictions.csv", "embeddings.npy"
    is_same = all(Path("capped", name).read_bytes() == Path("free", name).read_bytes() for name in names)
    answer = "the same answer" if is_same else "**another answer**"
    what = f"a batched DAEGC fit whose prepared graph takes {size:.1f} GiB, under `ulimit -d` of {LIMIT_GIB} GiB"
    return (
        what,
        f"{capped.seconds:.0f} s; with no limit, {free.seconds:.0f} s and {answer}",
    )


def export():
    line = "fit --data Planted --data.num_nodes 300000 --data.degree 20 --data.num_blocks 20 --report false --out run"
    run_python("-m", "nodelight", *line.split())
    usage = run_python("-m", "nodelight", "export", "run")
    return "`export` of 300,000 nodes and 3 million edges", f"{usage.seconds:.1f} s and {usage.gib:.2f} GiB"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        publish("performance.md", "large", table(["what", "result"], (case() for case in (export, beyond_memory))))

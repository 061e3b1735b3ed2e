"""Whole fits on a planted graph of a million nodes and five million edges, on one thread."""

import sys

from benchmarks.common import ROOT, publish, recall, remember, table
from benchmarks.scale import cell, measure

GRAPH = "--data Planted --data.num_nodes 1000000"
FITS = {
    "DAEGC": f"--config {ROOT}/configs/daegc/large.yaml",
    "AutoCluster": f"{GRAPH} --data.num_blocks 20",
    "NLB2": f"--model NLB2 {GRAPH} --data.num_features 0 --data.known_share 0.5",
}
TITLES = {
    "DAEGC": "DAEGC, `configs/daegc/large.yaml`; 20 blocks",
    "AutoCluster": "AutoCluster, choosing the count; 20 blocks",
    "NLB2": "NLB2, half the labels known; 5 blocks, no features",
}

if __name__ == "__main__":
    for name in sys.argv[1:] or FITS:
        remember("million", name, measure(FITS[name]))
    results = {name: result for name in FITS if (result := recall("million", name))}
    rows = ([TITLES[name], cell(r), f"{r.get('cluster/nmi', r.get('test/acc', 0)):.3f}"] for name, r in results.items())
    publish("performance.md", "million", table(["fit", "time and peak memory", "NMI or accuracy"], rows))

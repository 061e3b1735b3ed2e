"""What a second rank gains DAEGC, over whole commands, and the memory of eight. Linux only.

Parts that runs/bench holds already are not run again; delete that folder to start afresh. Leave the machine idle.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
from sklearn.metrics import normalized_mutual_info_score

from benchmarks.common import ROOT, publish, recall, remember, table

GIB, LIBRARIES = 2**30, 0.37
"""The second is the private GiB of a process that has only imported nodelight."""
PARTS = {"DAEGC-cores": [(1, 1), (1, 2)], "DAEGC-memory": [(3, 8)]}
"""The millions of nodes and the ranks of each fit. A rank has one thread."""


def measure(nodes, ranks):
    """Fit with an empty store. Return the times, the peaks and the score, and apart from them the clusters."""
    with tempfile.TemporaryDirectory() as folder:
        line = f"--config {ROOT}/configs/daegc/large.yaml --data.num_nodes {nodes}"
        line += f" --trainer.devices {ranks} --trainer.accelerator cpu"
        torchrun = f"-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node {ranks}"
        command = f"{torchrun if ranks > 1 else ''} -m nodelight fit {line} --report=false --out={folder}/run"
        env = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        env["NODELIGHT_CACHE"] = f"{folder}/store"
        private, shared, host, unshared = defaultdict(int), 0, 0, shutil.disk_usage("/dev/shm").used
        began = time.perf_counter()
        run = psutil.Popen([sys.executable, *command.split()], env=env, stdout=subprocess.DEVNULL)
        processes = [run] if ranks == 1 else []
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                processes = processes if len(processes) == ranks else run.children()
                now = [memory.rss - memory.shared for memory in (process.memory_info() for process in processes)]
                for rank, size in enumerate(now):
                    private[rank] = max(private[rank], size)
                in_files = shutil.disk_usage("/dev/shm").used - unshared
                shared, host = max(shared, in_files), max(host, sum(now) + in_files)
            time.sleep(0.1)
        seconds = time.perf_counter() - began
        assert run.returncode == 0
        metrics = json.loads(Path(folder, "run/metrics.json").read_text())
        result = {
            "command": seconds,
            "fit": metrics["time/fit_seconds"],
            "private": [size / GIB for size in private.values()],
            "shared": shared / GIB,
            "host": host / GIB,
            "store": sum(path.stat().st_size for path in Path(folder, "store").rglob("*")) / GIB,
            "nmi": metrics["cluster/nmi"],
        }
        return result, pd.read_csv(Path(folder, "run/predictions.csv"), usecols=["cluster"])["cluster"]


def run_part(part):
    results, alone = [], None
    for millions, cores in PARTS[part]:
        result, clusters = measure(millions * 10**6, cores)
        alone = clusters if cores == 1 or alone is None else alone
        results.append(
            result | {"millions": millions, "cores": cores, "agreement": normalized_mutual_info_score(alone, clusters)}
        )
        print(part, results[-1], flush=True)
    return results


def cores_rows():
    runs = recall("ranks", "DAEGC-cores") or []
    for run in runs:
        times = [f"{run[key]:.0f} s" for key in ("fit", "command")]
        if run["cores"] > 1:
            times = [f"{text}, {runs[0][key] / run[key]:.2f}x as fast" for text, key in zip(times, ("fit", "command"))]
        memory = " and ".join(f"{size:.2f}" for size in sorted(run["private"])), f"{run['shared']:.2f}"
        yield [run["cores"], *times, *memory, f"{run['nmi']:.3f}", f"{run['agreement']:.4f}"]


def plan_rows():
    """A straight line from no nodes, where the ranks hold only their libraries. Batches make it an upper bound."""
    for run in recall("ranks", "DAEGC-memory") or []:
        scale, libraries = 100 / run["millions"], run["cores"] * LIBRARIES
        for what, size, fixed in [
            ("all the ranks' private memory and what they share, at its peak", run["host"], libraries),
            ("what they share, at its peak", run["shared"], 0),
            ("the store, which is mapped from disk", run["store"], 0),
        ]:
            yield [what, f"{size:.1f} GiB", f"{fixed + (size - fixed) * scale:.0f} GiB"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", default=list(PARTS))
    for part in parser.parse_args().parts:
        if recall("ranks", part) is None:
            remember("ranks", part, run_part(part))
    heading = "ranks|fit|whole command|private GiB of each process|shared GiB|NMI|NMI with one rank"
    publish("performance.md", "ranks", table(heading.split("|"), cores_rows()))
    if rows := list(plan_rows()):
        publish("scale.md", "plan", table(["host memory", "measured, 3 million nodes", "100 million"], rows))


if __name__ == "__main__":
    main()

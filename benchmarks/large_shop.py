"""The time and memory of one whole forecast command, from CSV files to the report, as the shop grows."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import ROOT, table


def measure(num_lines):
    with tempfile.TemporaryDirectory() as folder:
        shop, out = Path(folder, "shop"), Path(folder, "run")
        subprocess.run([sys.executable, ROOT / "examples/shop.py", shop, str(num_lines)], check=True)
        command = [sys.executable, "-m", "nodelight", "fit", "--model", "AutoClassify", "--data", "Database"]
        command += ["--data.path", shop, "--data.target", "customers", "--data.forecast", "any(orders)"]
        began = time.perf_counter()
        process = subprocess.Popen([*command, "--data.horizon", "90d", "--out", out], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        assert not status
        scores = json.loads((out / "metrics.json").read_text())
    costs = f"{seconds:.0f}", f"{usage.ru_utime + usage.ru_stime:.0f}", f"{usage.ru_maxrss / 2**20:.1f}"
    return f"{num_lines:,}", *costs, f"{scores['test/auc']:.3f}", f"{scores['test/baseline_recency_auc']:.3f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lines", nargs="*", type=int, default=[2_000_000, 20_000_000])
    heading = ["order lines", "seconds", "CPU seconds", "peak GiB", "AUROC", "of recency and frequency"]
    table(heading, map(measure, parser.parse_args().lines))

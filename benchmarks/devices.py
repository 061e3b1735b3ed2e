"""Every method on a planted graph, on one device: time and peak memory. `make test-gpu` runs this on CUDA."""

import argparse
import logging

import nodelight as nl
from benchmarks.common import METHODS, epoch_ms, make, table


def measure(name, data, accelerator, **trainer):
    result = nl.fit(make(name, data.num_blocks), data, accelerator=accelerator, enable_progress_bar=False, **trainer)
    metrics = result.metrics
    return [
        len(result.history),
        f"{epoch_ms(result):.1f}" if len(result.history) > 2 else "",
        f"{metrics['time/fit_seconds']:.1f}",
        f"{metrics.get('memory/gpu_peak_mb', metrics['memory/peak_mb']):,.0f}",
        f"{metrics.get('cluster/nmi', metrics.get('test/acc')):.3f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accelerator", default="cuda")
    parser.add_argument("--nodes", type=int, default=100_000)
    parser.add_argument("--batch_size", type=int)
    parser.add_argument("--max_epochs", type=int)
    parser.add_argument("--precision", default="32-true")
    parser.add_argument("--methods", nargs="+", default=METHODS)
    args = parser.parse_args()
    logging.getLogger("nodelight").setLevel(logging.WARNING)
    measure("DAEGC", nl.Planted(), args.accelerator, max_epochs=2)  # starting CUDA is no method's cost
    data = nl.Planted(args.nodes, 20, batch_size=args.batch_size)
    options = {"max_epochs": args.max_epochs, "precision": args.precision}
    rows = ([name, *measure(name, data, args.accelerator, **options)] for name in args.methods)
    table(["method", "epochs", "ms an epoch", "fit, s", "peak MiB", "NMI or accuracy"], rows)


if __name__ == "__main__":
    main()

"""Run by torchrun on two ranks: the supervised methods, which share their members, folds and passes."""

import itertools
import os
from contextlib import contextmanager
from unittest import mock

import torch

import nodelight as nl
from nodelight.estimators import deadline
from nodelight.estimators.ensemble import boosting, folds
from nodelight.linalg import mapped
from nodelight.linalg.ranks import Ranks, together
from tests.devices.simulated_cuda import simulated_cuda
from tests.engine.shared_fits import planted, small_blocks
from tests.helpers import fit

FITS = {
    "ensemble": lambda: (nl.AutoClassify(networks=[]), planted(homophily=0.6, signal=0.4)),
    "numbers": lambda: (nl.AutoRegress(), planted(known_share=0.2)),
    "network": lambda: (nl.AutoClassify(networks="deep", depth=2), planted(batch_size=100, signal=3)),
    "GAT": lambda: (nl.GAT(refit=True), planted(batch_size=100)),
}


@contextmanager
def as_if_large():
    with small_blocks(), mock.patch.object(folds, "SIDE_BY_SIDE_ENTRIES", 1):
        yield


def run(name, **options):
    with as_if_large():
        return fit(*FITS[name](), max_epochs=3, **options)


def on_the_simulated_device(name, ranks):
    """Return the probabilities from a fresh ``prepare`` and ``infer``, which these ranks share."""
    method, data = FITS[name]()
    method.attach(data, training=True)
    with simulated_cuda(), as_if_large(), together(ranks):
        return method.to("cuda").predict_graph().probabilities


def counted(owner, name):
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


if __name__ == "__main__":
    rank, found = int(os.environ["RANK"]), {}
    for name in FITS:
        with counted(mapped.MappedRows, "write") as write, counted(boosting, "_boost") as boost:
            table = run(name, out=name, devices=2, strategy="ddp").predictions
        found[name] = table.filter(regex="^(p_|value|low|high)").to_numpy().tolist(), write.call_count, boost.call_count
    # Only the second rank's clock runs, and it gains a second each time it is read.
    with mock.patch.object(deadline, "monotonic", itertools.count(step=rank).__next__), as_if_large():
        result = fit(nl.AutoClassify(time_limit=25), planted(), out="late", devices=2, strategy="ddp")
    found["late"] = result.method.state["ensemble"]["complete"], result.method.state["ensemble"]["shares"]
    ranks = Ranks.join(node=0)
    found["device"] = [on_the_simulated_device(name, ranks) for name in ("ensemble", "GAT")]
    torch.save(found, f"{rank}.pt")

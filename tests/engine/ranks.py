"""Run by torchrun on two ranks: every trained method, whole-graph and in batches."""

import os
from pathlib import Path

import torch

import nodelight as nl
from benchmarks.common import make
from tests.helpers import TRAINED, fit


def method(name):
    return make(name, 2, pretrain_epochs=2, hidden_channels=8)


def graph(batch_size=None):
    return nl.Planted(70, 2, num_features=8, known_share=0.9, batch_size=batch_size)


if __name__ == "__main__":
    rank, options = os.environ["RANK"], {"devices": 1, "num_nodes": 2, "strategy": "ddp"}
    for name in TRAINED:
        whole = fit(method(name), graph(), out=f"{name}-whole", max_epochs=5, **options)
        batched = fit(method(name), graph(16), out=f"{name}-batched", max_epochs=5, wandb="tests", **options)
        torch.save(
            {key: dict(result.method.named_parameters()) for key, result in (("whole", whole), ("batched", batched))},
            f"{name}-{rank}.pt",
        )
        whole.test(out=f"{name}-tested", accelerator="cpu", **options)
    notes = fit(nl.NLB2(), graph(), out="untrained", **options).info["notes"]
    Path(f"notes-{rank}.txt").write_text("\n".join(notes))

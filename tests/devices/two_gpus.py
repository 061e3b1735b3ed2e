"""Run as a script: one fit after another on two simulated GPUs, with ranks that are forked as a notebook's are.

Each method starts on the whole graph, and is resumed in batches.
"""

import sys

import lightning
import torch

import nodelight as nl
from benchmarks.common import make
from tests.devices.simulated_cuda import simulated_cuda
from tests.helpers import METHODS, TRAINED, fit

ON_RANKS = [name for name in TRAINED if not METHODS[name].tags.one_device]


class SaveWeights(lightning.Callback):
    def on_train_end(self, trainer, method):
        assert trainer.strategy.model.device_ids == [trainer.local_rank] and trainer.world_size == 2
        weights = {name: value.detach().cpu() for name, value in method.named_parameters()}
        torch.save(weights, f"{type(method).__name__}-{trainer.global_rank}.pt")


def fit_on_two(name, batch_size, **options):
    method = make(name, 2, pretrain_epochs=1, update_every=1, hidden_channels=8, depth=2)
    graph = nl.Planted(70, 2, num_features=8, known_share=0.9, batch_size=batch_size)
    fit(method, graph, accelerator="cuda", devices=2, strategy="ddp_notebook", callbacks=[SaveWeights()], **options)


if __name__ == "__main__":
    with simulated_cuda(count=2):
        for name in sys.argv[1:] or ON_RANKS:
            fit_on_two(name, None, max_epochs=2, out=f"{name}-part")
            fit_on_two(name, 16, max_epochs=3, ckpt_path=f"{name}-part", out=f"{name}-resumed")
        assert not torch.cuda.is_initialized()

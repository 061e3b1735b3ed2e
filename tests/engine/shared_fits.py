"""Run by torchrun on two ranks: the methods that share their passes, in blocks so small that a small graph has many."""

import os
from contextlib import contextmanager
from unittest import mock

import torch
from lightning.pytorch.loggers import CSVLogger

import nodelight as nl
from nodelight.linalg import tensors
from nodelight.parallel import mapped
from tests.helpers import fit


def planted(**options):
    return nl.Planted(600, 4, **{"num_features": 16, "homophily": 0.85, "signal": 1} | options)


FITS = {
    "DAEGC": lambda: (nl.DAEGC(4, hidden_channels=8, pretrain_epochs=2, update_every=2), planted(batch_size=100)),
}


@contextmanager
def small_blocks():
    with mock.patch.object(tensors, "BLOCK_ENTRIES", 4000):
        yield


def run(name, **options):
    with small_blocks():
        return fit(*FITS[name](), **({"max_epochs": 5} if name == "DAEGC" else {}), **options)


if __name__ == "__main__":
    logger = CSVLogger("logs") if os.environ["RANK"] == "0" else False
    with small_blocks():
        fit(nl.DAEGC(4, hidden_channels=8), planted(), devices=2, strategy="ddp", max_epochs=11, logger=logger)
    for name in FITS:
        with mock.patch.object(mapped.MappedRows, "write", autospec=True, side_effect=mapped.MappedRows.write) as write:
            result = run(name, out=name, devices=2, strategy="ddp")
        torch.save((result.predictions["cluster"].tolist(), write.call_count), f"{name}-{os.environ['RANK']}.pt")

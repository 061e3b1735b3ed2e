"""How much of a batched DAEGC fit is work for the device, on the simulated one. Usage: python -m benchmarks.feeding

Each operation that the simulation labels as the device's is timed. Their sum is divided by the CPU time of the fit and
its prediction, less the time that the simulation spends on its own checks.
"""

import logging
import os
import time
from unittest import mock

import torch
from lightning.pytorch import Callback

import nodelight as nl
from benchmarks.common import publish, table
from tests.devices import simulated_cuda as simulation

FITS = {
    "default settings, 50,000 nodes": ({"num_nodes": 50_000}, {}, None),
    "`configs/daegc/large.yaml`, 300,000 nodes": (
        {"num_nodes": 300_000, "nodes_per_epoch": 40_960},
        {"hidden_channels": 128, "pretrain_epochs": 4, "update_every": 4, "posterior_targets": False},
        12,
    ),
}


class Clock(Callback):
    """The CPU seconds on the device, in the simulation's checks, and in all, from the fit's start to its answer."""

    def __init__(self):
        self.device = self.checks = self.began = 0.0
        self.share = None

    def setup(self, trainer, method, stage):
        if stage == "fit":
            self.device, self.checks, self.began = 0.0, 0.0, time.process_time()

    def stop(self):
        self.share = self.device / (time.process_time() - self.began - self.checks)


class Timed:
    """An operation of torch's, which keeps the time that it took."""

    def __init__(self, operation):
        self.operation, self.overloadpacket, self.namespace = operation, operation.overloadpacket, operation.namespace

    def __call__(self, *args, **kwargs):
        began = time.thread_time()
        result = self.operation(*args, **kwargs)
        self.seconds = time.thread_time() - began
        return result


def share_on_device(data, settings, epochs):
    clock, dispatch, predict = Clock(), simulation._CudaRules.__torch_dispatch__, nl.DAEGC.predict_step

    def timed_dispatch(mode, operation, types, args=(), kwargs=None):
        began, timed = time.thread_time(), Timed(operation)
        result = dispatch(mode, timed, types, args, kwargs)
        if simulation.DEVICE in map(simulation._label, simulation._tensors([result, args])):
            clock.device += timed.seconds
        clock.checks += time.thread_time() - began - timed.seconds
        return result

    def predict_and_stop(method, *args):
        prediction = predict(method, *args)
        clock.stop()
        return prediction

    with (
        mock.patch.object(simulation._CudaRules, "__torch_dispatch__", timed_dispatch),
        mock.patch.object(nl.DAEGC, "predict_step", predict_and_stop),
        simulation.simulated_cuda(),
    ):
        options = {"accelerator": "cuda", "max_epochs": epochs, "callbacks": [clock], "enable_progress_bar": False}
        nl.fit(nl.DAEGC(20, **settings), nl.Planted(num_blocks=20, batch_size=4096, **data), **options)
    return f"{clock.share:.0%}"


def rows():
    for name, (data, settings, epochs) in FITS.items():
        places = {}, {"keep_on_device": False, "num_workers": 0}
        yield [name, *(share_on_device(data | place, settings, epochs) for place in places)]


if __name__ == "__main__":
    logging.getLogger("nodelight").setLevel(logging.WARNING)
    os.environ["NODELIGHT_CACHE"] = "off"
    torch.set_num_threads(1)
    publish("scale.md", "feeding", table(["DAEGC in batches of 4,096", "graph on the device", "on the host"], rows()))

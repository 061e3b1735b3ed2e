"""Encoded features that pass gradients back to the matrix that they were made from."""

from typing import Any

import torch
from torch import Tensor

from nodelight.graph.features import dense
from nodelight.linalg.csr import Csr, Features


def with_gradient(encoded: Features, given: Tensor, encoding: dict[str, Any]) -> Features:
    """Return the same values as ``encoded``, differentiable in ``given``.

    A sparse result stores its zeros too, since they also have a gradient.
    """
    fitted, scaled = encoding["matrix"], given.float().clone()
    for column, bend in fitted.get("compressions", {}).items():
        scaled[:, column] = (
            ((given[:, column] - bend["center"]) / bend["unit"]).asinh().clamp(bend["low"], bend["high"])
        )
    scaled = (scaled / scaled.new_tensor(fitted["scale"] or 1.0)).to(encoded.device)
    x = dense(encoded) + (scaled - scaled.detach())
    return Csr.from_dense(torch.ones_like(x)).with_values(x.flatten()) if isinstance(encoded, Csr) else x

"""The encoding of a feature matrix in torch, so that gradients reach the matrix that the caller gave."""

from typing import Any

import torch
from torch import Tensor

from nodelight.data.encoding import used_columns
from nodelight.graph.features import dense
from nodelight.linalg.csr import Csr, Features


def encoded_matrix(given: Tensor, encoding: dict[str, Any]) -> Tensor:
    """Return the features that a trained model reads. For one trained on a table, ``given`` is encoded already."""
    x, fitted = given.to_dense().float(), encoding["matrix"]
    if used_columns(encoding) or fitted is None or fitted["scale"] is None:
        return x
    x = x.double().clone()
    for column, bend in fitted.get("compressions", {}).items():
        bent = ((given[:, column].double() - bend["center"]) / bend["unit"]).asinh()
        x[:, column] = bent.clamp(bend["low"], bend["high"])
    return ((x - x.new_tensor(fitted["shift"] or 0.0)) / x.new_tensor(fitted["scale"])).float()


def with_gradient(encoded: Features, given: Tensor, encoding: dict[str, Any]) -> Features:
    """Return the same values as ``encoded``, differentiable in ``given``.

    A sparse result stores its zeros too, since they also have a gradient.
    """
    again = encoded_matrix(given, encoding).to(encoded.device)
    x = dense(encoded) + (again - again.detach())
    return Csr.from_dense(torch.ones_like(x)).with_values(x.flatten()) if isinstance(encoded, Csr) else x

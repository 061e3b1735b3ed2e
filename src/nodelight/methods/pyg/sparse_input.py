"""Sparse features that any network can take for a dense tensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._pytree import tree_map_only

from nodelight.linalg.csr import Csr
from nodelight.nn.stack import dropout

PRODUCTS = (torch.matmul, torch.mm, Tensor.matmul, Tensor.mm, Tensor.__matmul__)
DESCRIPTIONS = (
    *(Tensor.size, Tensor.dim, Tensor.__len__, Tensor.is_floating_point),
    *(getattr(Tensor, name).__get__ for name in ("shape", "dtype", "device", "ndim", "is_cuda", "requires_grad")),
)


class SparseInput(Tensor):
    """Stands in for ``rows.to_dense()``. Dropout and linear maps stay sparse, and anything else gets the dense matrix.

    Most networks begin with those two, which on bags of words are many times faster this way.
    """

    rows: Csr
    dense: Tensor | None

    def __new__(cls, rows: Csr) -> SparseInput:
        self = Tensor._make_wrapper_subclass(cls, rows.shape, dtype=rows.values.dtype, device=rows.device)
        self.rows, self.dense = rows, None
        return self

    def densified(self) -> Tensor:
        """Return the dense matrix. It is made once, so a change in place lasts, as it would in a dense tensor."""
        if self.dense is None:
            with torch.inference_mode(False):
                self.dense = self.rows.to_dense().clone()
        return self.dense

    @classmethod
    def __torch_function__(cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        x, kwargs = args[0] if args else None, kwargs or {}
        if func in DESCRIPTIONS:
            return super().__torch_function__(func, types, args, kwargs)
        if isinstance(x, SparseInput) and (x.dense is None or x.dense._version == 0):
            if func is F.linear:
                return _linear(*args, **kwargs)
            if func is F.dropout and not kwargs.get("inplace") and kwargs["p"] < 1:
                kept = dropout(x.rows.values, kwargs["p"], kwargs["training"])
                return x if kept is x.rows.values else SparseInput(x.rows.with_values(kept))
            if func in PRODUCTS and len(args) == 2 and not kwargs and args[1].dim() == 2:
                return x.rows @ _densified(args[1])
        return func(*_densified(args), **_densified(kwargs))

    @classmethod
    def __torch_dispatch__(cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        return func(*_densified(args), **_densified(kwargs or {}))


def _linear(x: SparseInput, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product = x.rows @ weight.t()
    return product if bias is None else product + bias


def _densified(values: Any) -> Any:
    return tree_map_only(SparseInput, SparseInput.densified, values)

"""Calling a user's function, whatever precision its own tensors have."""

import copy
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch_geometric.data import Data


def call_in_either_precision(function: Callable[..., Any], *arguments: Tensor | Data) -> Any:
    """A matrix written as `torch.tensor([...])` is float32, and cannot multiply float64 states."""
    try:
        return function(*arguments)
    except RuntimeError as error:
        if "type" not in str(error):
            raise
    return function(
        *(_single(a) if isinstance(a, Tensor) else copy.copy(a).apply(_single) for a in arguments)
    )


def _single(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.is_floating_point() else tensor

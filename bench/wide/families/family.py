"""What the families share."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional

from ..workload import Row, Tensor

# It returns an output, or a tuple of them.
Call = Callable[[], Any]


@dataclass
class Checked:
    """A call, and a function of its outputs that gives what is compared in their place."""

    call: Call
    compared: Callable[[Any], Any]


Family = Callable[[Row], Call | Checked]
FAMILIES: dict[str, Family] = {}

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda x: x,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
}


def family(function: Family) -> Family:
    FAMILIES[function.__name__] = function
    return function


def activation_of(row: Row) -> Callable[[Tensor], Tensor]:
    name = row.text("activation", "none")
    return ACTIVATIONS[name] if name in ACTIVATIONS else getattr(functional, name)


def in_direction(row: Row, forward: Call, *inputs: Tensor, dy: Tensor = None) -> Call:
    """The forward pass, or the gradients by those of `inputs` that are not None, or both."""
    if row.direction == "forward":
        return forward
    leaves = [tensor.requires_grad_() for tensor in inputs if tensor is not None]
    y = forward()
    dy = row.input("dy", y.shape) if dy is None else dy
    if row.direction == "both":
        return lambda: torch.autograd.grad(forward(), leaves, dy)
    return lambda: torch.autograd.grad(y, leaves, dy, retain_graph=True)

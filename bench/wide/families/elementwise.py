"""Whatever computes each element by itself."""

import functools
from typing import Any

import torch

from ..workload import DTYPES, Row, Tensor
from .family import Call, activation_of, family, in_direction


@family
def activation(row: Row) -> Call:
    x, act = row.input("x"), activation_of(row)
    return in_direction(row, lambda: act(x), x)


@family
def gated(row: Row) -> Call:
    (gate, x), act = row.input("x").chunk(2, -1), activation_of(row)
    return lambda: act(gate) * x


@family
def gated_residual(row: Row) -> Call:
    x, branch, gate = row.input("x"), row.input("branch", row.dims("x")), row.input("gate")
    return lambda: x + gate * branch


@family
def snake(row: Row) -> Call:
    x, alpha = row.input("x"), row.input("alpha", bounds=(1, 3))
    return lambda: x + torch.sin(alpha * x) ** 2 / alpha


@family
def unary(row: Row) -> Call:
    return functools.partial(getattr(torch, row.text("op")), row.input("x", bounds=(0.25, 4)))


def second_operand(row: Row) -> Any:
    if not row.has("number"):
        return row.input("b", bounds=(1, 3))
    return row.number("number") if DTYPES[row.dtype].is_floating_point else row.integer("number")


@family
def binary(row: Row) -> Call:
    return functools.partial(getattr(torch, row.text("op")), row.input("a"), second_operand(row))


@family
def less(row: Row) -> Call:
    return functools.partial(torch.lt, row.input("a"), second_operand(row))


@family
def where(row: Row) -> Call:
    mask, a = row.input("mask", bounds=(0, 2), dtype="bool"), row.input("a")
    b = torch.as_tensor(second_operand(row), dtype=a.dtype, device=row.device)
    return lambda: torch.where(mask, a, b)


@family
def cast(row: Row) -> Call:
    return functools.partial(row.input("x", bounds=(0, 100)).to, DTYPES[row.text("to")])


@family
def fill(row: Row) -> Call:
    return functools.partial(row.input("x").fill_, 1)


@family
def random_normal(row: Row) -> Call:
    return functools.partial(row.input("x").normal_, 3)


@family
def dropout(row: Row) -> Call:
    x = row.input("x")
    if row.direction == "forward":
        return lambda: torch.native_dropout(x, row.number("dropout"), True)[0]
    mask = row.input("mask", x.shape, (0, 2), "bool")
    return lambda: torch.ops.aten.native_dropout_backward(x, mask, 2)


def quantization_scales(row: Row) -> Tensor:
    first, *others = row.dims("x")
    shape = [first if row.has("per_row") else 1] + [1] * len(others)
    return row.input("scale", shape, (1 / 64, 1 / 32))


@family
def quantize(row: Row) -> Call:
    x, scale = row.input("x"), quantization_scales(row)
    return lambda: (x / scale).round_().clamp_(-128, 127).to(torch.int8)


@family
def dequantize(row: Row) -> Call:
    x, scale = row.input("x", bounds=(-128, 128), dtype="i8"), quantization_scales(row)
    return lambda: x * scale


@family
def dynamic_quantize(row: Row) -> Call:
    x = row.input("x", bounds=(-1, 3))

    def call() -> tuple[Tensor, ...]:
        low, high = x.aminmax()
        low, high = low.clamp(max=0), high.clamp(min=0)
        scale = (high - low) / 255
        zero_point = (-low / scale).round()
        y = (x / scale).round_().add_(zero_point).clamp_(0, 255).to(torch.uint8)
        return y, scale, zero_point

    return call

"""Convolutions and matrix products."""

import functools
import math
from collections.abc import Callable

import torch
from torch.nn import functional

from ..workload import Row, Tensor
from .family import Call, activation_of, family, in_direction


def optional_bias(row: Row, size: int) -> Tensor:
    return row.input("bias", [size]) if row.has("bias") else None


def convolution_of(row: Row, name: str) -> Callable[..., Tensor]:
    return functools.partial(
        getattr(functional, f"{name}{len(row.spatial('window'))}d"),
        stride=row.spatial("stride", "1"),
        padding=row.spatial("pad", "0"),
        dilation=row.spatial("dilation", "1"),
        groups=row.integer("groups", "1"),
    )


@family
def conv(row: Row) -> Call:
    x, out, window = row.input("x"), row.integer("out"), row.spatial("window")
    channels = x.shape[1] // row.integer("groups", "1")
    w = row.weights("w", [out, channels, *window], channels * math.prod(window))
    bias, convolve, act = optional_bias(row, out), convolution_of(row, "conv"), activation_of(row)
    if row.has("residual"):
        residual = row.input("residual", convolve(x, w).shape)
        return lambda: act(convolve(x, w, bias).add_(residual))
    inputs = [x] if row.direction == "data" else [w, bias]
    return in_direction(row, lambda: act(convolve(x, w, bias)), *inputs)


@family
def conv_transpose(row: Row) -> Call:
    x, out, window = row.input("x"), row.integer("out"), row.spatial("window")
    shape = [x.shape[1], out // row.integer("groups", "1"), *window]
    w, bias = row.weights("w", shape, x.shape[1] * math.prod(window)), optional_bias(row, out)
    convolve, act = convolution_of(row, "conv_transpose"), activation_of(row)
    return lambda: act(convolve(x, w, bias))


def stored_as(row: Row, factor: int, matrix: Tensor) -> Tensor:
    return matrix.mT.contiguous().mT if row.layout[factor] == "t" else matrix


@family
def matmul(row: Row) -> Call:
    shape = row.dims("b")
    a, b = stored_as(row, 0, row.input("a")), stored_as(row, 1, row.weights("b", shape, shape[-2]))
    bias, act = optional_bias(row, shape[-1]), activation_of(row)
    return lambda: act(a @ b if bias is None else functional.linear(a, b.mT, bias))


@family
def integer_matmul(row: Row) -> Call:
    a = stored_as(row, 0, row.input("a", bounds=(-128, 128)))
    b = stored_as(row, 1, row.input("b", bounds=(-128, 128)))
    return lambda: torch._int_mm(a, b)

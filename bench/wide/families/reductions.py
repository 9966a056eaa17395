"""Norms, softmax, reductions and scans."""

import functools
from collections.abc import Callable

import torch
from torch.nn import functional

from ..workload import Row, Tensor
from .family import Call, Checked, family, in_direction


def norm(row: Row, axis: int, normalize: Callable[..., Tensor], has_bias: bool = True) -> Call:
    x = row.input("x")
    scale = row.input("scale", [x.shape[axis]])
    bias = row.input("bias", [x.shape[axis]]) if has_bias else None
    if row.family == "batch_norm" and row.dtype != "f64":
        # PyTorch wants them in the dtype of the running statistics.
        scale, bias = scale.float(), row.input("bias", scale.shape).float()
    if row.has("residual"):
        residual = row.input("residual", x.shape)
        return lambda: (total := x + residual, normalize(total, scale, bias))
    return in_direction(row, lambda: normalize(x, scale, bias), x, scale, bias)


@family
def layer_norm(row: Row) -> Call:
    return norm(row, -1, lambda x, scale, bias: functional.layer_norm(x, scale.shape, scale, bias))


@family
def rms_norm(row: Row) -> Call:
    def normalize(x: Tensor, scale: Tensor, _: None) -> Tensor:
        return functional.rms_norm(x, scale.shape, scale, 1e-5)

    return norm(row, -1, normalize, has_bias=False)


@family
def group_norm(row: Row) -> Call:
    groups = row.integer("groups")
    return norm(row, 1, lambda x, scale, bias: functional.group_norm(x, groups, scale, bias))


@family
def instance_norm(row: Row) -> Call:
    return norm(row, 1, lambda x, scale, bias: functional.instance_norm(x, None, None, scale, bias))


@family
def batch_norm(row: Row) -> Call:
    channels, dtype = [row.dims("x")[1]], "f64" if row.dtype == "f64" else "f32"
    mean = row.input("mean", channels, (-1, 1), dtype)
    variance = row.input("variance", channels, (1, 2), dtype)

    def normalize(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
        return functional.batch_norm(x, mean, variance, scale, bias, row.has("training"))

    return norm(row, 1, normalize)


@family
def lrn(row: Row) -> Call:
    x = row.input("x")
    return in_direction(row, lambda: functional.local_response_norm(x, 5, alpha=1), x)


@family
def softmax(row: Row) -> Call:
    x, function = row.input("x"), torch.log_softmax if row.has("log") else torch.softmax
    return in_direction(row, lambda: function(x, row.integer("axis", "-1")), x)


@family
def pool(row: Row) -> Call:
    x = row.input("x")
    name = f"{'max' if row.text('op') == 'max' else 'avg'}_pool{x.dim() - 2}d"
    if not row.has("window"):
        return in_direction(row, lambda: getattr(functional, f"adaptive_{name}")(x, 1), x)
    window, padding = row.spatial("window"), row.spatial("pad", "0")
    stride = row.spatial("stride") if row.has("stride") else window
    return in_direction(row, lambda: getattr(functional, name)(x, window, stride, padding), x)


@family
def reduce(row: Row) -> Call:
    x, op = row.input("x"), row.text("op")
    others = {"max": torch.amax, "l2": torch.linalg.vector_norm}
    function = others[op] if op in others else getattr(torch, op)
    return lambda: function(x, dim=row.dims("axes"))


@family
def argmax(row: Row) -> Call:
    return functools.partial(torch.argmax, row.input("x"), row.integer("axis", "-1"))


@family
def top_k(row: Row) -> Checked:
    x = row.input("x")
    return Checked(lambda: x.topk(row.integer("k")), lambda top: (top[0], x.gather(-1, top[1])))


@family
def cumsum(row: Row) -> Call:
    x = row.input("x")
    return lambda: x.cumsum(row.integer("axis", "-1"), dtype=x.dtype)

"""Whatever moves elements, or resamples them."""

import functools
from collections.abc import Callable

import torch
from torch.nn import functional

from ..workload import Row, Tensor
from .family import Call, family


@family
def permute(row: Row) -> Call:
    source = row.input("x").permute(row.dims("order"))
    return functools.partial(source.new_empty(source.shape).copy_, source)


@family
def concat(row: Row) -> Call:
    return functools.partial(torch.cat, [row.input("a"), row.input("b")], row.integer("axis"))


@family
def pad(row: Row) -> Call:
    amounts = [amount for amount in reversed(row.spatial("pad")) for _ in range(2)]
    return functools.partial(functional.pad, row.input("x"), amounts, row.text("mode"))


@family
def tile(row: Row) -> Call:
    return functools.partial(torch.tile, row.input("x"), row.dims("repeats"))


@family
def flip(row: Row) -> Call:
    return functools.partial(torch.flip, row.input("x"), row.dims("axes"))


@family
def triangle(row: Row) -> Call:
    return functools.partial(torch.triu, row.input("x"))


def indexed(row: Row, function: Callable[..., Tensor], *updates: Tensor) -> Call:
    x, axis = row.input("x"), row.integer("axis")
    return functools.partial(function, x, axis, row.indices(x.shape[axis]), *updates)


@family
def gather(row: Row) -> Call:
    return indexed(row, torch.index_select)


@family
def gather_elements(row: Row) -> Call:
    return indexed(row, torch.gather)


@family
def index_add(row: Row) -> Call:
    return indexed(row, torch.index_add, row.input("updates"))


@family
def scatter_add(row: Row) -> Call:
    return indexed(row, torch.scatter_add, row.input("updates"))


@family
def non_zero(row: Row) -> Call:
    x = row.input("x", bounds=(0, 2))
    return lambda: torch.nonzero_static(x, size=x.numel())


@family
def resize(row: Row) -> Call:
    return functools.partial(
        functional.interpolate,
        row.input("x"),
        row.spatial("size"),
        mode=row.text("mode"),
        align_corners=row.has("align_corners") or None,
        antialias=row.has("antialias"),
    )


@family
def grid_sample(row: Row) -> Call:
    x, grid = row.input("x"), row.input("grid", bounds=(-1, 1), row_major=True)
    return lambda: functional.grid_sample(x, grid, row.text("mode"), align_corners=False)

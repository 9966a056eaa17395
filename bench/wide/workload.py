"""A row of rows.txt, and its inputs. They hold the same values as those of workload.cpp."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch

Tensor: TypeAlias = Any

DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "i8": torch.int8,
    "u8": torch.uint8,
    "i32": torch.int32,
    "i64": torch.int64,
    "bool": torch.bool,
}
CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}
PERIOD = 262147


def hashes_of(name: str, count: int, device: str) -> Tensor:
    """`hash_of` in workload.cpp, for the first `count` indices."""
    seed = 0
    for letter in name.encode():
        seed = (seed * 1000003 + letter) % 2**32
    bits = torch.arange(count, device=device)
    for _ in range(3):
        bits = ((bits ^ seed) * 0x45D9F3B) & 0xFFFFFFFF
        bits ^= bits >> 16
    return bits


@dataclass
class Row:
    name: str
    family: str
    dtype: str
    layout: str
    direction: str
    settings: dict[str, str]
    device: str

    def has(self, key: str) -> bool:
        return key in self.settings

    def text(self, key: str, otherwise: str = "") -> str:
        return self.settings.get(key, otherwise) if otherwise else self.settings[key]

    def integer(self, key: str, otherwise: str = "") -> int:
        return int(self.text(key, otherwise))

    def number(self, key: str, otherwise: str = "") -> float:
        return float(self.text(key, otherwise))

    def dims(self, key: str, otherwise: str = "") -> list[int]:
        return [int(part) for part in self.text(key, otherwise).split("x")]

    def spatial(self, key: str, otherwise: str = "") -> list[int]:
        given = self.dims(key, otherwise)
        return given * (len(self.dims("x")) - 2) if len(given) == 1 else given

    def input(
        self,
        name: str,
        shape: Sequence[int] = (),
        bounds: tuple[float, float] = (-2, 2),
        dtype: str = "",
        row_major: bool = False,
    ) -> Tensor:
        """Without a shape, it has that of the setting `name`."""
        shape = shape or self.dims(name)
        count = math.prod(shape)
        wanted = DTYPES[dtype or self.dtype]
        low, high = bounds
        fractions = hashes_of(name, min(count, PERIOD), self.device).double() / 2**32
        period = low + (high - low) * fractions
        if wanted == torch.uint8:
            period.clamp_(min=0)  # Our `Cast` saturates, where PyTorch's wraps.
        period = (period if wanted.is_floating_point else period.floor()).to(wanted)
        is_channels_last = self.layout == "nhwc" and len(shape) >= 4 and not row_major
        layout = CHANNELS_LAST[len(shape)] if is_channels_last else torch.contiguous_format
        tensor = torch.empty(shape, dtype=wanted, device=self.device, memory_format=layout)
        return tensor.copy_(period.repeat(math.ceil(count / PERIOD))[:count].view(shape))

    def weights(self, name: str, shape: Sequence[int], terms: int) -> Tensor:
        bound = 1 / math.sqrt(terms)
        return self.input(name, shape, (-bound, bound))

    def indices(self, size: int) -> Tensor:
        return self.input("indices", bounds=(0, size), dtype="i64", row_major=True)

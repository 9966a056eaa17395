"""Calls cuactor-run with NumPy arrays, and compares its results."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np


class Failure(Exception):
    """Holds what cuactor-run said."""


def call(command, *options, timeout=None):
    """Gives its standard output."""
    words = [str(word) for word in (*command, *options)]
    result = subprocess.run(words, capture_output=True, text=True, timeout=timeout)
    if result.returncode != 0:
        lines = [line for line in result.stderr.splitlines() if not line.endswith(" s so far")]
        raise Failure(f"exit status {result.returncode}: {' '.join(lines)}")
    return result.stdout


def run(command, inputs, timeout=None):
    """`command` is the program with its model and options. Gives the model's outputs."""
    with tempfile.TemporaryDirectory() as name:
        folder, options = Path(name), []
        for index, (input_name, array) in enumerate(inputs.items()):
            np.save(folder / f"{index}.npy", array)
            options += ["--input", f"{input_name}={folder}/{index}.npy"]
        call(command, *options, "--output", folder / "out", timeout=timeout)
        count = len(list((folder / "out").iterdir()))
        return [np.load(folder / f"out/{index}.npy") for index in range(count)]


def relative_error(actual, expected):
    """In the L2 norm. It is NaN if either holds one, so compare it as in `error < limit`."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        raise Failure(f"got {actual.dtype} {actual.shape}, not {expected.dtype} {expected.shape}")
    expected = expected.astype(np.float64)
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def padded_mask(batch, length):
    """The first row is full. The others are padded, in turn on the right and on the left."""
    mask = np.ones((batch, length), np.int64)
    for row in range(1, batch):
        mask[row, max(1, length - length * row // (batch + 1)) :] = 0
        if row % 2 == 0:
            mask[row] = mask[row, ::-1].copy()
    return mask

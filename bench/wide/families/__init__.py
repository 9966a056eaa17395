"""Each family in eager PyTorch, as a model would write it. Ours is in the .cpp files.

A family's function makes a row's inputs, and returns the call to time. That must not wait for the
device, or it cannot be captured.
"""

from . import elementwise, movement, products, reductions, sequences
from .family import FAMILIES, Call, Checked

__all__ = [
    "FAMILIES",
    "Call",
    "Checked",
    "elementwise",
    "movement",
    "products",
    "reductions",
    "sequences",
]

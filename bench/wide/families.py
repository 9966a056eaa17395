"""Each family in eager PyTorch, as a model would write it. The folder families/ has ours.

A family's function makes a row's inputs, and returns the call to time. That must not wait for the
device, or it cannot be captured.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional

from .workload import DTYPES, Row, Tensor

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


# Convolutions and matrix products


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


# Attention, recurrent networks, and the other layers of language models


def by_head(row: Row, name: str, shape: list[int]) -> Tensor:
    if row.layout != "bshd":
        return row.input(name, shape)
    return row.input(name, [shape[0], shape[2], shape[1], shape[3]]).transpose(1, 2)


def attention_mask(row: Row, q: Tensor, keys: int) -> Tensor:
    mask = row.text("mask", "none")
    batch, heads, queries, _ = q.shape
    positions = torch.arange(keys, device=row.device)
    if mask == "window":
        distance = positions[:queries, None] - positions
        return (distance >= 0) & (distance < row.integer("window"))
    if mask == "bias":
        return row.input("bias", [1, heads, queries, keys])
    if mask in ("none", "causal"):
        return None
    least = keys - 3 if mask == "lengths" else keys // 2
    seen = positions < row.input("lengths", [batch, 1, 1, 1], (least, keys + 1), "i32")
    return torch.where(seen, 0, -8192).to(q.dtype) if mask == "padding" else seen


@family
def attention(row: Row) -> Call | Checked:
    shape, keys = row.dims("q"), row.dims("k" if row.has("k") else "q")
    q, k, v = by_head(row, "q", shape), by_head(row, "k", keys), by_head(row, "v", keys)
    mask = attention_mask(row, q, keys[2])
    attend = functools.partial(
        functional.scaled_dot_product_attention,
        q,
        k,
        v,
        dropout_p=row.number("dropout", "0"),
        is_causal=row.text("mask", "none") == "causal",
        enable_gqa=shape[1] != keys[1],
    )
    if row.text("mask", "none") == "lengths":
        # PyTorch takes no lengths, and a mask would slow it down. Only the check uses one.
        return Checked(attend, lambda _: attend(attn_mask=mask))
    return in_direction(row, lambda: attend(attn_mask=mask), q, k, v, dy=by_head(row, "dy", shape))


@family
def rnn(row: Row) -> Call:
    x, hidden = row.input("x"), row.integer("hidden")
    kinds = {"lstm": torch.nn.LSTM, "gru": torch.nn.GRU, "tanh": torch.nn.RNN}
    layers = kinds[row.text("cell")](
        x.shape[2],
        hidden,
        row.integer("layers", "1"),
        bidirectional=row.has("bidirectional"),
        device=row.device,
        dtype=x.dtype,
    )
    layers.requires_grad_(False).train(row.direction != "forward")
    for name, parameter in layers.named_parameters():
        parameter.copy_(row.weights(name, parameter.shape, hidden))
    return in_direction(row, lambda: layers(x)[0], x, *layers.parameters())


@family
def rotary(row: Row) -> Call:
    x = by_head(row, "x", row.dims("x"))
    pairs = x.shape[3] // 2
    cos, sin = (row.input(name, [x.shape[2], pairs], (-1, 1)) for name in ("cos", "sin"))
    if row.has("interleaved"):
        cos, sin = cos.repeat_interleave(2, -1), sin.repeat_interleave(2, -1)
        return lambda: x * cos + torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2) * sin
    cos, sin = cos.repeat(1, 2), sin.repeat(1, 2)
    return lambda: x * cos + torch.cat((-x[..., pairs:], x[..., :pairs]), -1) * sin


@family
def append(row: Row) -> Call:
    x = by_head(row, "x", row.dims("x"))
    cache = x.new_zeros(row.dims("cache"))
    first = cache.shape[2] - x.shape[2]
    positions = torch.arange(first, cache.shape[2], device=row.device)
    return lambda: cache.index_copy_(2, positions, x)[:, :, first:]


@family
def sample(row: Row) -> Checked:
    logits = row.input("x", bounds=(-16, 16))

    def draw() -> Tensor:
        scores, tokens = logits / row.number("temperature", "1"), None
        if row.has("top_k"):
            scores, tokens = scores.topk(row.integer("top_k"))
        elif row.has("top_p"):
            scores, tokens = scores.sort(descending=True)
        weights = scores.softmax(-1, dtype=torch.float32)
        if row.has("top_p"):
            weights.masked_fill_(weights.cumsum(-1) - weights >= row.number("top_p"), 0)
        # This is `multinomial`, without its checks of the weights.
        drawn = weights.div_(torch.empty_like(weights).exponential_()).argmax(-1, keepdim=True)
        return drawn if tokens is None else tokens.gather(1, drawn)

    call = draw if row.has("random") else lambda: logits.argmax(-1, keepdim=True)
    return Checked(call, lambda tokens: logits.gather(1, tokens))


# Norms, softmax, reductions and scans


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


# Whatever computes each element by itself


@family
def activation(row: Row) -> Call:
    x, act = row.input("x"), activation_of(row)
    return in_direction(row, lambda: act(x), x)


@family
def gated(row: Row) -> Call:
    (gate, x), act = row.input("x").chunk(2, -1), activation_of(row)
    return lambda: act(gate) * x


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


# Whatever moves elements, or resamples them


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

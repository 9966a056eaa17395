"""Attention, recurrent networks, and the other layers of language models."""

import functools

import torch
from torch.nn import functional

from ..workload import Row, Tensor
from .family import Call, Checked, family, in_direction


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

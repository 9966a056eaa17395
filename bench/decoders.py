"""The language models of cuactor-bench: checkpoints for examples/generate, and PyTorch's step."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional

# The tokens that a step attends to, its own included.
CONTEXT = 1024
LARGEST_BATCH = 32


@dataclass(frozen=True)
class Sizes:
    """The fields have the names of transformers' `LlamaConfig`."""

    vocab_size: int
    num_hidden_layers: int
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int = 64


# Those of SmolLM2-135M and Llama 3.2 1B.
DECODERS = {
    "decode_135m": Sizes(49152, 30, 576, 1536, 9, 3),
    "decode_1b": Sizes(128256, 16, 2048, 8192, 32, 8),
}


class Layer(nn.Module):  # type: ignore[misc]
    """Products that read the same input are fused, as one would do for speed."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        width, inner = sizes.hidden_size, sizes.intermediate_size
        self.heads = [sizes.num_attention_heads, *[sizes.num_key_value_heads] * 2]
        self.attention_norm, self.feed_forward_norm = nn.RMSNorm(width), nn.RMSNorm(width)
        self.query_key_value = nn.Linear(width, sum(self.heads) * sizes.head_dim, bias=False)
        self.output = nn.Linear(self.heads[0] * sizes.head_dim, width, bias=False)
        self.gate_up = nn.Linear(width, 2 * inner, bias=False)
        self.down = nn.Linear(inner, width, bias=False)

    def forward(self, x: Any, position: Any, cos: Any, sin: Any, keys: Any, values: Any) -> Any:
        def rotate(heads: Any) -> Any:
            low, high = heads.chunk(2, dim=-1)
            return heads * cos + torch.cat([-high, low], dim=-1) * sin

        projected = self.query_key_value(self.attention_norm(x))
        query, key, value = projected.unflatten(1, (sum(self.heads), 1, -1)).split(self.heads, 1)
        keys[:, :, position] = rotate(key)
        values[:, :, position] = value
        attended = functional.scaled_dot_product_attention(
            rotate(query), keys, values, enable_gqa=True
        )
        x = x + self.output(attended.flatten(1))
        gate, up = self.gate_up(self.feed_forward_norm(x)).chunk(2, dim=-1)
        return x + self.down(functional.silu(gate) * up)


class Step(nn.Module):  # type: ignore[misc]
    """Gives the logits and the likeliest next tokens. Its caches are full, so it needs no mask."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.embeddings = nn.Embedding(sizes.vocab_size, sizes.hidden_size)
        self.cos, self.sin = (nn.Embedding(CONTEXT, sizes.head_dim) for _ in range(2))
        self.layers = nn.ModuleList(Layer(sizes) for _ in range(sizes.num_hidden_layers))
        self.final_norm = nn.RMSNorm(sizes.hidden_size)
        self.unembedding = nn.Linear(sizes.hidden_size, sizes.vocab_size, bias=False)

    def forward(self, tokens: Any, position: Any, caches: list[tuple[Any, Any]]) -> Any:
        x, cos, sin = self.embeddings(tokens), self.cos(position), self.sin(position)
        for index, layer in enumerate(self.layers):
            x = layer(x, position, cos, sin, *caches[index])
        logits = self.unembedding(self.final_norm(x))
        return logits, logits.argmax(dim=-1)


def as_baseline(name: str, batch: int, device: str) -> tuple[Step, list[Any]]:
    """Gives a step in bf16, and its inputs."""
    sizes = DECODERS[name]
    shape = (batch, sizes.num_key_value_heads, CONTEXT, sizes.head_dim)
    with torch.device(device):
        step = Step(sizes).bfloat16().eval()
        caches = [
            (torch.randn(shape).bfloat16(), torch.randn(shape).bfloat16()) for _ in step.layers
        ]
        tokens = torch.randint(sizes.vocab_size, (batch,))
        return step, [tokens, torch.tensor([CONTEXT - 1]), caches]


def export(name: str, folder: Path) -> None:
    """Writes a random checkpoint, a prompt, several last tokens for it, and the logits after each.

    The logits are those of transformers in f32, on the same bf16 weights.
    """
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(**vars(DECODERS[name]), tie_word_embeddings=True, use_cache=False)
    config.save_pretrained(folder)
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        model = LlamaForCausalLM(config).eval()
        for parameter in model.parameters():
            parameter.copy_(parameter.bfloat16())
        prompt = torch.randint(config.vocab_size, (CONTEXT,))
        last_tokens = torch.randint(config.vocab_size, (LARGEST_BATCH,))

        # One pass serves all last tokens: they share a position, and do not see each other.
        tokens = torch.cat([prompt[:-1], last_tokens])
        places = torch.arange(len(tokens))
        positions = places.clamp(max=CONTEXT - 1)
        is_seen = (positions < positions[:, None]) | (places == places[:, None])
        mask = torch.where(is_seen, 0.0, -torch.inf)
        logits = model(
            tokens[None], mask[None, None], positions[None], logits_to_keep=LARGEST_BATCH
        ).logits[0]

    weights = {key: value.bfloat16().cpu() for key, value in model.named_parameters()}
    save_file(weights, folder / "model.safetensors")
    sample = {"prompt": prompt.int(), "last_tokens": last_tokens.int(), "expected": logits}
    save_file({key: value.cpu() for key, value in sample.items()}, folder / "sample.safetensors")

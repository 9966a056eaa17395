"""The networks that cuactor-bench times, with random weights, and their export to ONNX."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

Inputs = dict[str, Any]
TOKENS = 128


class Network(torch.nn.Module):  # type: ignore[misc]
    """A module that takes its inputs by position and gives one tensor."""

    def __init__(self, inner: Any, draw: Callable[[int], Inputs], largest_batch: int = 32) -> None:
        """`draw` gives random inputs for a batch of some size, by their names."""
        super().__init__()
        self.inner, self.draw, self.largest_batch = inner, draw, largest_batch

    def forward(self, *inputs: Any) -> Any:
        output = self.inner(*inputs)
        return output if isinstance(output, torch.Tensor) else output[0]


def draw_images(batch: int) -> Inputs:
    # Each is noise on a colour of its own, since a network makes much the same of any noise.
    return {"images": torch.randn(batch, 3, 224, 224) + torch.randn(batch, 3, 1, 1) / 2}


def draw_sentences(batch: int) -> Inputs:
    # Nearly full, so that the mask has an effect but saves no work.
    lengths = TOKENS - torch.arange(batch) % 8
    return {
        "input_ids": torch.randint(30000, (batch, TOKENS)),
        "attention_mask": (torch.arange(TOKENS) < lengths[:, None]).long(),
    }


def resnet50() -> Network:
    import torchvision

    return Network(torchvision.models.resnet50(), draw_images)


def from_timm(name: str) -> Network:
    import timm

    return Network(timm.create_model(name), draw_images)


def bert(**sizes: int) -> Network:
    from transformers import BertConfig, BertModel

    return Network(BertModel(BertConfig(**sizes), add_pooling_layer=False), draw_sentences)


def bert_classifier() -> Network:
    from transformers import BertConfig, BertForSequenceClassification

    return Network(BertForSequenceClassification(BertConfig(num_labels=16)), draw_sentences)


def whisper_encoder() -> Network:
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    config = WhisperConfig(
        d_model=768,
        encoder_layers=12,
        encoder_attention_heads=12,
        encoder_ffn_dim=3072,
        attn_implementation="sdpa",
    )
    shape = (config.num_mel_bins, 2 * config.max_source_positions)
    return Network(
        WhisperEncoder(config), lambda batch: {"features": torch.randn(batch, *shape)}, 1
    )


NETWORKS: dict[str, Callable[[], Network]] = {
    "resnet50": resnet50,
    "vit": lambda: from_timm("vit_base_patch16_224"),
    "mobilenet": lambda: from_timm("mobilenetv3_large_100"),
    "convnext": lambda: from_timm("convnext_tiny"),
    "bert": bert,
    "minilm": lambda: bert(hidden_size=384, num_hidden_layers=6, intermediate_size=1536),
    "bert_classifier": bert_classifier,
    "whisper": whisper_encoder,
}


def build(name: str) -> Network:
    """Gives the network on the CPU, in f32, with the same weights in every process."""
    torch.manual_seed(0)
    network = NETWORKS[name]()
    network.eval()
    # The exporter would drop biases of 0 and scales of 1, which no trained network has.
    for parameter in network.parameters():
        if parameter.dim() == 1:
            parameter += 0.1 * torch.randn_like(parameter)

    # Without real statistics in the batch norms, activations leave f16's range. The bias lets most
    # of them pass the ReLUs, where a random network would otherwise magnify each rounding error.
    norms = [part for part in network.modules() if isinstance(part, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
        norm.bias += 1
        norm.train()
    if norms:
        network(*network.draw(8).values())
    network.eval()
    return network


def as_baseline(name: str, batch: int, device: str) -> tuple[Network, list[Any]]:
    """Gives the network and its inputs in the form in which PyTorch is fastest."""
    network = build(name)
    network.to(device, torch.float16, memory_format=torch.channels_last)
    inputs = {key: value.to(device) for key, value in network.draw(batch).items()}
    for key, value in inputs.items():
        if key == "images":
            inputs[key] = value.half().contiguous(memory_format=torch.channels_last)
        elif key == "attention_mask":
            # transformers takes a mask of four axes as it is, and adds it to the scores.
            inputs[key] = (1 - value[:, None, None]).half() * torch.finfo(torch.float16).min
        elif value.is_floating_point():
            inputs[key] = value.half()
    return network, list(inputs.values())


def export(name: str, folder: Path) -> None:
    """Writes model.onnx, for any batch size, and one batch with PyTorch's f32 output."""
    network = build(name)
    inputs = network.draw(network.largest_batch)
    expected = network(*inputs.values()).contiguous()
    save_file({**inputs, "expected": expected}, folder / "sample.safetensors")

    # The exporter would take a batch of one for a fixed size.
    example = network.draw(2)
    axes = tuple({0: "batch"} for _ in example)
    torch.onnx.export(
        network,
        tuple(example.values()),
        folder / "model.onnx",
        input_names=list(example),
        dynamic_shapes=(axes,),
        dynamo=True,
        verbose=False,
    )

"""Well-known networks with random weights, for exports.py. Nothing is downloaded."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from program import padded_mask
from torch import nn


@dataclass
class Network:
    module: nn.Module
    # Gives the inputs by name, for the sizes of the axes that vary.
    draw: Callable[..., dict[str, torch.Tensor]]
    # Those axes, which are the same for every input.
    axes: dict[int, str]
    # The sizes that it is exported with, and the two that it is tested with.
    sizes: list[tuple[int, ...]]


class FirstOutput(nn.Module):
    """Takes inputs by position and gives one tensor, as both exporters like it."""

    def __init__(self, inner, names):
        super().__init__()
        self.inner, self.names = inner, names

    def forward(self, *inputs):
        output = self.inner(**dict(zip(self.names, inputs, strict=True)))
        return next(iter(output.values())) if isinstance(output, dict) else output


def classifier(module, side, name="x"):
    def draw(batch):
        return {name: torch.randn(batch, 3, side, side)}

    return Network(FirstOutput(module, [name]), draw, {0: "batch"}, [(2,), (1,), (3,)])


def text_model(module, tiny, names=("input_ids", "attention_mask")):
    def draw(batch, length):
        inputs = {
            "input_ids": torch.randint(1, module.config.vocab_size, (batch, length)),
            "attention_mask": torch.from_numpy(padded_mask(batch, length)),
            "token_type_ids": torch.randint(2, (batch, length)),
        }
        return {name: inputs[name] for name in names}

    sizes = [(2, 9), (1, 5), (3, 12)] if tiny else [(2, 16), (1, 37), (4, 128)]
    return Network(FirstOutput(module, list(names)), draw, {0: "batch", 1: "length"}, sizes)


def torchvision_model(name, **options):
    import torchvision

    return torchvision.models.get_model(name, weights=None, **options)


def small_transformer(tiny):
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4}
    return {**sizes, "num_hidden_layers": 2} if tiny else {}


def resnet50(tiny):
    return classifier(torchvision_model("resnet18" if tiny else "resnet50"), 32 if tiny else 224)


def mobilenetv3(tiny):
    name = "mobilenet_v3_small" if tiny else "mobilenet_v3_large"
    return classifier(torchvision_model(name), 64 if tiny else 224)


def efficientnet(tiny):
    return classifier(torchvision_model("efficientnet_b0"), 64 if tiny else 224)


def convnext(tiny):
    from torchvision.models.convnext import CNBlockConfig, ConvNeXt

    if tiny:
        return classifier(ConvNeXt([CNBlockConfig(8, 16, 1), CNBlockConfig(16, None, 1)]), 32)
    return classifier(torchvision_model("convnext_tiny"), 224)


def swin(tiny):
    from transformers import SwinConfig, SwinForImageClassification

    small = {"image_size": 56, "embed_dim": 8, "depths": [2, 1], "num_heads": [2, 2]}
    config = SwinConfig(num_labels=1000, **(small if tiny else {}))
    return classifier(SwinForImageClassification(config), config.image_size, "pixel_values")


def vit(tiny):
    from transformers import ViTConfig, ViTForImageClassification

    config = ViTConfig(num_labels=1000, image_size=32 if tiny else 224, **small_transformer(tiny))
    return classifier(ViTForImageClassification(config), config.image_size, "pixel_values")


def deeplabv3(tiny):
    def draw(batch, height, width):
        return {"x": torch.randn(batch, 3, height, width)}

    name = "deeplabv3_mobilenet_v3_large" if tiny else "deeplabv3_resnet50"
    module = FirstOutput(torchvision_model(name, weights_backbone=None), ["x"])
    sizes = (
        [(2, 64, 80), (1, 48, 48), (2, 33, 65)]
        if tiny
        else [(2, 160, 192), (1, 520, 520), (2, 225, 321)]
    )
    return Network(module, draw, {0: "batch", 2: "height", 3: "width"}, sizes)


def bert(tiny):
    from transformers import BertConfig, BertModel

    module = BertModel(BertConfig(**small_transformer(tiny)), add_pooling_layer=False)
    return text_model(module, tiny, ("input_ids", "attention_mask", "token_type_ids"))


def t5(tiny):
    from transformers import T5Config, T5EncoderModel

    small = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4}
    return text_model(T5EncoderModel(T5Config(**(small if tiny else {}))), tiny)


def whisper(tiny):
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    small = {"d_model": 48, "encoder_ffn_dim": 64, "encoder_layers": 1, "max_source_positions": 10}
    config = WhisperConfig(attn_implementation="sdpa", **(small if tiny else {}))

    def draw(batch):
        frames = 2 * config.max_source_positions
        return {"input_features": torch.randn(batch, config.num_mel_bins, frames)}

    module = FirstOutput(WhisperEncoder(config), ["input_features"])
    return Network(module, draw, {0: "batch"}, [(2,), (1,), (3,)])


def llama(tiny):
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = small_transformer(tiny) or {
        "hidden_size": 512,
        "intermediate_size": 1408,
        "num_attention_heads": 8,
        "num_hidden_layers": 4,
    }
    vocabulary = 100 if tiny else 32000
    config = LlamaConfig(vocab_size=vocabulary, num_key_value_heads=2, use_cache=False, **sizes)
    return text_model(LlamaForCausalLM(config), tiny)


def vary_weights(module):
    """A fresh network has biases of 0, scales of 1 and layer scales near 0, which hide mistakes."""
    for name, parameter in module.named_parameters():
        if "layer_scale" in name:
            parameter.uniform_(0.2, 0.5)
        elif parameter.min() == parameter.max():
            parameter.add_(torch.randn_like(parameter), alpha=0.1)


def calibrate_batch_norms(network):
    """Gives each batch norm the statistics of its input, so that activations keep their size."""
    norms = [part for part in network.module.modules() if isinstance(part, nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
        # Around 0, a random network of ReLUs and batch norms magnifies every rounding error from
        # layer to layer, as no trained one does. With this bias, most activations pass the ReLU.
        norm.bias.add_(1.0)
    if norms:
        images = network.draw(4, *network.sizes[0][1:]).values()
        # Images of different contrast and brightness differ even after a global pool.
        shades = torch.linspace(0.5, 1.5, 4).view(4, 1, 1, 1)
        network.module(*(image * shades + (shades - 1) for image in images))
    for norm in norms:
        norm.eval().running_var.add_(0.1 * norm.running_var.mean())


def build(name, tiny):
    torch.manual_seed(0)
    network = globals()[name](tiny)
    network.module.eval()
    with torch.no_grad():
        vary_weights(network.module)
        calibrate_batch_norms(network)
    return network

"""The benchmark's networks with seeded weights and inputs, which need no download."""

from dataclasses import replace
from typing import Any

import timm
import torch
import transformers

from benchmark.networks import TOKENS, Network, calibrate, transformer
from gpu_lab.kit import JobError

ARCHITECTURES = {"xception": "legacy_xception", "mobilenetv2": "mobilenetv2_100"}


def text_model(model: Any, batch: int, output: str) -> Network:
    tokens = torch.randint(model.config.vocab_size, (batch, TOKENS))
    return transformer(model, {"input_ids": tokens}, output)


def bert(batch: int, **sizes: int) -> Network:
    model = transformers.BertModel(transformers.BertConfig(**sizes), add_pooling_layer=False)
    return text_model(model, batch, "last_hidden_state")


def classifier(architecture: str, batch: int) -> Network:
    if not timm.is_model(architecture):
        raise JobError(f"'{architecture}' is neither a benchmark model nor a timm architecture")
    module = timm.create_model(architecture)
    shape = (batch, *module.pretrained_cfg["input_size"])
    calibrate(module, shape)
    return Network(module, {"pixels": torch.randn(shape)}, ("logits",), "seeded")


def create(name: str, batch: int) -> Network:
    torch.manual_seed(0)
    match name:
        case "minilm":
            network = bert(batch, hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
        case "tiny-bert":
            sizes = {"num_attention_heads": 2, "intermediate_size": 64, "vocab_size": 100}
            network = bert(batch, hidden_size=32, num_hidden_layers=1, **sizes)
        case "distilgpt2":
            config = transformers.GPT2Config(n_layer=6, use_cache=False)
            network = text_model(transformers.GPT2LMHeadModel(config), batch, "logits")
        case "vit":
            model = transformers.ViTForImageClassification(transformers.ViTConfig(num_labels=1000))
            pixels = torch.randn(batch, 3, 224, 224)
            network = transformer(model, {"pixel_values": pixels}, "logits")
        case _:
            network = classifier(ARCHITECTURES.get(name, name), batch)
    return replace(network, weights="seeded")

"""The four networks that training is tested and timed on, with their batches and optimisers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import timm
import torch
import torchvision
from torch import nn
from torch.nn import functional

MODELS = ("resnet18", "mobilenetv2", "vit", "gpt")
CLASSES = 100


@dataclass(frozen=True)
class Learner:
    net: Any
    draw_batch: Callable[[], tuple[Any, Any]]
    make_optimizer: Callable[[Any], Any]


def loss(scores: Any, labels: Any) -> Any:
    return functional.cross_entropy(scores.flatten(0, -2), labels.flatten())


class Gpt(nn.Module):  # type: ignore[misc]
    """Its table of tokens also gives its scores."""

    def __init__(self, tokens: int, length: int, width: int, layers: int) -> None:
        super().__init__()
        self.tokens, self.places = nn.Embedding(tokens, width), nn.Embedding(length, width)
        for table in (self.tokens, self.places):
            nn.init.normal_(table.weight, std=0.02)
        block = partial(nn.TransformerEncoderLayer, width, width // 32, 4 * width, 0.0, "gelu")
        self.blocks = nn.ModuleList(block(batch_first=True, norm_first=True) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, ids: Any) -> Any:
        x = self.tokens(ids) + self.places(torch.arange(ids.shape[1], device=ids.device))
        mask = nn.Transformer.generate_square_subsequent_mask(ids.shape[1], ids.device)
        for block in self.blocks:
            x = block(x, mask, is_causal=True)
        return functional.linear(self.norm(x), self.tokens.weight)


def make(name: str, *, small: bool = False) -> Learner:
    """Seeded, and without dropout, so that two engines can be compared step by step."""
    torch.manual_seed(0)
    descent = partial(torch.optim.SGD, lr=0.001, momentum=0.9, weight_decay=1e-4)
    adam = partial(torch.optim.AdamW, lr=3e-4)
    batch, side = (4, 64) if small else (16, 128)

    def images() -> tuple[Any, Any]:
        return torch.randn(batch, 3, side, side), torch.randint(CLASSES, (batch,))

    if name == "resnet18":
        return Learner(torchvision.models.resnet18(num_classes=CLASSES), images, descent)
    if name == "mobilenetv2":
        return Learner(
            torchvision.models.mobilenet_v2(num_classes=CLASSES, dropout=0), images, descent
        )
    if name == "vit":
        options = {"img_size": side, "depth": 2 if small else 12, "num_classes": CLASSES}
        return Learner(timm.create_model("vit_tiny_patch16_224", **options), images, adam)
    tokens, length, width, layers = (500, 32, 64, 2) if small else (4096, 128, 256, 4)

    def text() -> tuple[Any, Any]:
        ids = torch.randint(tokens, (batch // 2, length + 1))
        return ids[:, :-1].contiguous(), ids[:, 1:].contiguous()

    return Learner(Gpt(tokens, length, width, layers), text, adam)

"""The PyTorch networks that the benchmark knows, each with an input such as it meets in use."""

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
import transformers
from torch import nn

CALIBRATION_BATCH = 8
TOKENS = 128
TEXT = """A lighthouse keeper had three duties: to light the lamp at dusk, to keep the lens clean,
and to write the weather in a log. The first was the simplest. Oil had to be carried up two hundred
steps, the wick trimmed every four hours, and the clockwork that turned the lens wound by hand. Salt
spray dulled the glass within a day, so most mornings went to polishing. The log was the part that
lasted. A century later, people who study the climate still read those pages, because few others
recorded the wind and the pressure so faithfully, in the same place and at the same hour, for sixty
years. When the lights were automated, the records stopped, and the gap has never been filled."""


@dataclass(frozen=True)
class Network:
    module: nn.Module
    inputs: Mapping[str, torch.Tensor]
    outputs: tuple[str, ...]
    weights: str  # "pretrained" or "seeded".

    def export(self, path: Path, dynamo: bool = True, is_open: bool = False) -> None:
        """`is_open` leaves open the batch, a text's length, and the sides of a convolutional
        network's image."""
        axes = {0: "batch"}
        if "input_ids" in self.inputs or isinstance(self.module, Tagger):
            axes[1] = "length"
        elif not isinstance(self.module, Adapter):
            axes |= {2: "height", 3: "width"}
        with torch.no_grad():
            torch.onnx.export(
                self.module,
                tuple(self.inputs.values()),
                path,
                input_names=list(self.inputs),
                output_names=list(self.outputs),
                dynamo=dynamo,
                dynamic_axes=dict.fromkeys(self.inputs, axes) if is_open else None,
                verbose=False,
            )


class Adapter(nn.Module):  # type: ignore[misc]
    """Makes a model of the transformers library take and return plain tensors."""

    def __init__(self, model: nn.Module, inputs: list[str], outputs: tuple[str, ...]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = self.model(**dict(zip(self.inputs, tensors, strict=True)))
        return tuple(results[name] for name in self.outputs)


class UNet(nn.Module):  # type: ignore[misc]
    """Ronneberger et al.'s network at half its width, with padding and batch norm."""

    def __init__(self) -> None:
        super().__init__()
        widths = [32, 64, 128, 256, 512]
        self.down = nn.ModuleList(map(self.block, [3, *widths], widths))
        rising = widths[-2::-1]
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, stride=2) for n in rising)
        self.up = nn.ModuleList(self.block(2 * n, n) for n in rising)
        self.head = nn.Conv2d(widths[0], 2, 1)

    @staticmethod
    def block(inputs: int, outputs: int) -> nn.Module:
        layers = []
        for channels in (inputs, outputs):
            convolution = nn.Conv2d(channels, outputs, 3, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
        return nn.Sequential(*layers)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips = []
        for block in self.down[:-1]:
            skips.append(block(x))
            x = nn.functional.max_pool2d(skips[-1], 2)
        x = self.down[-1](x)
        for enlarge, block in zip(self.enlarge, self.up, strict=True):
            x = block(torch.cat([skips.pop(), enlarge(x)], 1))
        return self.head(x)


class Tagger(nn.Module):  # type: ignore[misc]
    """Labels each byte of a text with a two-layer, bidirectional LSTM."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(256, 128)
        self.lstm = nn.LSTM(128, 256, num_layers=2, bidirectional=True, batch_first=True)
        self.head = nn.Linear(512, 17)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.head(self.lstm(self.embed(tokens))[0])


def photograph(height: int, width: int) -> torch.Tensor:
    """One of scikit-learn's samples, as 1 x 3 x height x width values from -1 to 1."""
    # The lab uses this module where there is no scikit-learn.
    from sklearn.datasets import load_sample_image

    pixels = torch.tensor(load_sample_image("china.jpg")).permute(2, 0, 1)[None] / 127.5 - 1
    return nn.functional.interpolate(pixels, (height, width), mode="area").contiguous()


def tokenize(repository: str) -> dict[str, torch.Tensor]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    return dict(tokenizer(TEXT, truncation=True, max_length=TOKENS, return_tensors="pt"))


def calibrate(network: nn.Module, shape: tuple[int, ...]) -> None:
    """Sets batch norm so that an untrained network's outputs depend on its input.

    As initialised, such a network has residual branches scaled by zero and statistics that let the
    signal fade, so a wrong kernel could go unnoticed.
    """
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.uniform_(layer.weight, 0.5, 1.0)
            nn.init.uniform_(layer.bias, 0.0, 0.5)
            layer.momentum = 1.0
    network.train()
    with torch.no_grad():
        network(torch.randn(CALIBRATION_BATCH, *shape[1:]))
    network.eval()


def classifier(architecture: str, side: int | None = None) -> Network:
    """A timm architecture, trained if its weights can be downloaded."""
    if not timm.is_model(architecture):
        sys.exit(f"error: '{architecture}' is no .onnx file, known model or timm architecture")
    module = timm.create_model(architecture)
    pixels = photograph(*((side, side) if side else module.pretrained_cfg["input_size"][1:]))
    try:
        module, weights = timm.create_model(architecture, pretrained=True).eval(), "pretrained"
    except Exception as error:  # The hub's client and its HTTP library share no narrower type.
        reason = type(error).__name__
        print(f"No trained weights for {architecture} ({reason}); seeding them", file=sys.stderr)
        calibrate(module, pixels.shape)
        weights = "seeded"
    return Network(module, {"pixels": pixels}, ("logits",), weights)


def resnet50_batch16() -> Network:
    network = classifier("resnet50.a1_in1k")
    crops = [network.inputs["pixels"].roll(14 * step, -1) for step in range(16)]
    return replace(network, inputs={"pixels": torch.cat(crops)})


def resnet101_192() -> Network:
    return classifier("resnet101", 192)


def transformer(model: Any, inputs: Mapping[str, torch.Tensor], *outputs: str) -> Network:
    return Network(Adapter(model, list(inputs), outputs).eval(), inputs, outputs, "pretrained")


def vit() -> Network:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return transformer(model, {"pixel_values": photograph(224, 224)}, "logits")


def distilgpt2() -> Network:
    repository = "distilbert/distilgpt2"
    model = transformers.GPT2LMHeadModel.from_pretrained(repository, use_cache=False)
    return transformer(model, tokenize(repository), "logits")


def distilgpt2_token() -> Network:
    """The first step of generating text, whose time goes to reading the weights."""
    network = distilgpt2()
    return replace(network, inputs={name: x[:, :1].clone() for name, x in network.inputs.items()})


def whisper_encoder() -> Network:
    repository = "openai/whisper-tiny"
    # Thirty seconds of a voiced sound, whose pitch and loudness wander as those of speech do.
    time = np.arange(30 * 16000) / 16000
    phase = 2 * np.pi * 140 * time + 60 * np.sin(3 * time)
    sound = np.sin(7 * time) ** 2 * sum(np.sin(n * phase) / (5 * n) for n in range(1, 20))
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(repository)
    features = dict(extractor(sound, sampling_rate=16000, return_tensors="pt"))
    model = transformers.WhisperModel.from_pretrained(repository).encoder
    return transformer(model, features, "last_hidden_state")


def detr() -> Network:
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    return transformer(model, {"pixel_values": 2 * photograph(480, 640)}, "logits", "pred_boxes")


def unet() -> Network:
    module = UNet()
    calibrate(module, (1, 3, 64, 64))
    return Network(module, {"pixels": photograph(256, 256)}, ("logits",), "seeded")


def lstm() -> Network:
    tokens = torch.tensor([list(TEXT.encode()[:64])])
    return Network(Tagger().eval(), {"tokens": tokens}, ("logits",), "seeded")


class Detector(nn.Module):  # type: ignore[misc]
    """One of torchvision's detectors for one image, with its own resizing and post-processing."""

    def __init__(self, name: str, scorers: str) -> None:
        super().__init__()
        self.model = torchvision.models.get_model(name, weights=None, weights_backbone=None)
        calibrate(self.model.backbone, (1, 3, 320, 320))
        # Untrained, all boxes would score nearly alike, and rounding would choose among them.
        layers = [m for n, m in self.model.named_modules() if re.fullmatch(scorers, n)]
        for layer in layers:
            hook = layer.register_forward_hook(self.spread)
            with torch.no_grad():
                self.model.eval()(list(photograph(320, 480) / 2 + 0.5))
            hook.remove()

    @staticmethod
    def spread(layer: Any, _: object, scores: torch.Tensor) -> None:
        layer.weight *= 3 / scores.std()

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        (found,) = self.model([pixels[0]])
        return found["boxes"], found["scores"], found["labels"]


def detector(name: str, scorers: str) -> Network:
    pixels = photograph(320, 480) / 2 + 0.5
    module = Detector(name, scorers).eval()
    return Network(module, {"pixels": pixels}, ("boxes", "scores", "labels"), "seeded")


def ssdlite() -> Network:
    scorers = r"head\.classification_head\.module_list\.\d\.1"
    return detector("ssdlite320_mobilenet_v3_large", scorers)


def faster_rcnn() -> Network:
    scorers = r"rpn\.head\.cls_logits|roi_heads\.box_predictor\.cls_score"
    return detector("fasterrcnn_mobilenet_v3_large_320_fpn", scorers)


NETWORKS: Mapping[str, Callable[[], Network]] = {
    make.__name__: make
    for make in (
        resnet50_batch16,
        resnet101_192,
        vit,
        distilgpt2,
        distilgpt2_token,
        whisper_encoder,
        detr,
        unet,
        lstm,
        ssdlite,
        faster_rcnn,
    )
}


def create(name: str) -> Network:
    """`name` is one of `NETWORKS` or a timm architecture."""
    torch.manual_seed(0)
    return NETWORKS[name]() if name in NETWORKS else classifier(name)

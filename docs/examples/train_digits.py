"""Trains a small CNN to read handwritten digits, on any device. It is how digits.onnx was made.

The images are the copy, bundled with scikit-learn, of "Optical Recognition of Handwritten Digits"
by E. Alpaydin and C. Kaynak (UCI Machine Learning Repository), enlarged from 8x8 to 32x32.

    python train_digits.py [--device D] [--precision f16] [--export FOLDER]
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn
from tqdm import tqdm

import tilewright

SIDE = 32
HELD_OUT = 297
EPOCHS = 6
BATCH = 32


def block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def make_network() -> nn.Module:
    return nn.Sequential(
        block(1, 32),
        block(32, 32),
        nn.MaxPool2d(2),
        block(32, 48),
        block(48, 48, stride=2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(48, 10),
    )


def load() -> tuple[torch.Tensor, torch.Tensor]:
    digits = load_digits()
    small = torch.tensor(digits.images / 16, dtype=torch.float32).unsqueeze(1)
    return nn.functional.interpolate(small, size=SIDE, mode="bilinear"), torch.tensor(digits.target)


def train(images: torch.Tensor, labels: torch.Tensor, seed: int = 0, **options: Any) -> nn.Module:
    torch.manual_seed(seed)
    network = make_network()
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(images)).split(BATCH)]
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=len(batches))
    with tilewright.training(network, nn.functional.cross_entropy, optimiser, **options) as step:
        for batch in (bar := tqdm(batches, unit="step")):
            loss = step(images[batch], labels[batch])
            schedule.step()
            bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
    return network.eval()


def count_correct(network: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> int:
    with torch.no_grad():
        return int((network(images).argmax(1) == labels).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a small CNN to read handwritten digits.")
    parser.add_argument("--device", help="one that `tilewright devices` lists")
    parser.add_argument("--precision", choices=["f32", "f16"], default="f32")
    parser.add_argument("--export", type=Path, help="a folder for digits.onnx and seven.npy")
    options = parser.parse_args()

    images, labels = load()
    network = train(
        images[:-HELD_OUT], labels[:-HELD_OUT], device=options.device, precision=options.precision
    )
    images, labels = images[-HELD_OUT:], labels[-HELD_OUT:]
    print(
        f"{count_correct(network, images, labels)} of {HELD_OUT} held-out images are read correctly"
    )
    if not options.export:
        return
    options.export.mkdir(parents=True, exist_ok=True)
    seven = images[labels == 7][:1]
    np.save(options.export / "seven.npy", seven.numpy())
    torch.onnx.export(
        nn.Sequential(network, nn.Softmax(1)).eval(),
        (seven,),
        options.export / "digits.onnx",
        input_names=["pixels"],
        output_names=["probabilities"],
        dynamo=False,  # The other exporter records the paths of Python files in the model.
    )


if __name__ == "__main__":
    main()

"""Trains digits.onnx, a small CNN that reads handwritten digits, and writes seven.npy beside it.

The images are the copy, bundled with scikit-learn, of "Optical Recognition of Handwritten Digits"
by E. Alpaydin and C. Kaynak (UCI Machine Learning Repository), enlarged from 8x8 to 32x32.
It runs in the environment that tools/checks/python makes:

    ~/.cache/tilewright-dev/venvs/export/bin/python docs/examples/train_digits.py
"""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

FOLDER = Path(__file__).parent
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


def train(network: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> None:
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(images)).split(BATCH)]
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=len(batches))
    for batch in batches:
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
        optimiser.step()
        schedule.step()
    network.eval()


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    small = torch.tensor(digits.images / 16, dtype=torch.float32).unsqueeze(1)
    images = nn.functional.interpolate(small, size=SIDE, mode="bilinear")
    labels = torch.tensor(digits.target)

    network = make_network()
    train(network, images[:-HELD_OUT], labels[:-HELD_OUT])
    images, labels = images[-HELD_OUT:], labels[-HELD_OUT:]
    with torch.no_grad():
        correct = int((network(images).argmax(1) == labels).sum())
    print(f"{correct} of {HELD_OUT} held-out images are read correctly")

    seven = images[labels == 7][:1]
    np.save(FOLDER / "seven.npy", seven.numpy())
    torch.onnx.export(
        nn.Sequential(network, nn.Softmax(1)).eval(),
        (seven,),
        FOLDER / "digits.onnx",
        input_names=["pixels"],
        output_names=["probabilities"],
        dynamo=False,  # The other exporter records the paths of Python files in the model.
    )


if __name__ == "__main__":
    main()

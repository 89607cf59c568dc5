"""Exports a timm architecture to ONNX. Runs in the `export` environment, which holds PyTorch."""

import argparse
import sys
import tempfile
from pathlib import Path

import onnx
import timm
import torch

CALIBRATION_BATCH = 8


def calibrate(network: torch.nn.Module, shape: tuple[int, ...]) -> None:
    """Sets batch norm so that an untrained network's outputs depend on its input.

    As initialised, such a network has residual branches scaled by zero and statistics that let the
    signal fade, so a wrong kernel could go unnoticed.
    """
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(layer.weight, 0.5, 1.0)
            torch.nn.init.uniform_(layer.bias, 0.0, 0.5)
            layer.momentum = 1.0
    network.train()
    with torch.no_grad():
        network(torch.randn(CALIBRATION_BATCH, *shape[1:]))
    network.eval()


def input_shape(network: torch.nn.Module) -> tuple[int, ...]:
    return (1, *network.pretrained_cfg["input_size"])


def create(architecture: str) -> tuple[torch.nn.Module, str]:
    """Returns the network, trained if its weights can be downloaded, and which weights it has."""
    torch.manual_seed(0)
    untrained = timm.create_model(architecture)
    try:
        return timm.create_model(architecture, pretrained=True).eval(), "pretrained"
    except Exception as error:  # The hub's client and its HTTP library share no narrower type.
        reason = type(error).__name__
        print(f"No trained weights for {architecture} ({reason}); seeding them", file=sys.stderr)
    calibrate(untrained, input_shape(untrained))
    return untrained, "seeded"


def export(architecture: str, exporter: str, path: Path) -> None:
    network, weights = create(architecture)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / path.name
        torch.onnx.export(
            network,
            (torch.zeros(input_shape(network)),),
            draft,
            input_names=["pixels"],
            output_names=["logits"],
            dynamo=exporter == "dynamo",
            verbose=False,
        )
        model = onnx.load(draft, load_external_data=False)
        model.metadata_props.add(key="weights", value=weights)
        draft.write_bytes(model.SerializeToString())
        # The model moves last: once it exists, so does its side file.
        for side_file in set(Path(folder).iterdir()) - {draft}:
            side_file.replace(path.parent / side_file.name)
        draft.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture")
    parser.add_argument("output", type=Path)
    parser.add_argument("--exporter", choices=["dynamo", "torchscript"], default="dynamo")
    options = parser.parse_args()
    if not timm.is_model(options.architecture):
        sys.exit(f"error: '{options.architecture}' is not an .onnx file or a timm architecture")
    export(options.architecture, options.exporter, options.output)


if __name__ == "__main__":
    main()

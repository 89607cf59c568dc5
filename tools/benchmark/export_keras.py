"""Exports a Keras application, channels last and with seeded weights, by way of TensorFlow."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import keras
import numpy as np
import onnx

from benchmark.models import publish


def calibrate(network: keras.Model) -> None:
    """Sets batch norm so that the untrained network's outputs depend on its input."""
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.gamma.assign(keras.random.uniform(layer.gamma.shape, 0.5, 1.0))
            layer.beta.assign(keras.random.uniform(layer.beta.shape, 0.0, 0.5))
            layer.momentum = 0.0
    network(keras.random.normal((2, *network.input_shape[1:])), training=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("application")
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    keras.utils.set_random_seed(0)
    create = getattr(keras.applications, options.application)
    network = create(weights=None, classifier_activation=None)
    calibrate(network)
    with TemporaryDirectory(dir=options.output.parent) as folder:
        draft = Path(folder) / options.output.name
        network.export(str(draft), format="onnx", verbose=False)
        # The exporter numbers open dimensions as it meets them, so the batch gets a stable name.
        model = onnx.load(draft)
        for port in (*model.graph.input, *model.graph.output):
            port.type.tensor_type.shape.dim[0].dim_param = "batch"
        onnx.save(model, draft)
        pixels = np.asarray(keras.random.normal((1, *network.input_shape[1:])))
        publish(draft, {model.graph.input[0].name: pixels}, "seeded", options.output)


if __name__ == "__main__":
    main()

"""Keras models on TensorFlow."""

import runpy
import subprocess
import sys

import keras
import numpy as np
import pytest

import tilewright
from benchmark.export_keras import calibrate
from bootstrap.folders import ROOT


def assert_matches(found, expected):
    """Each element by its own size; what cancelled in it counts as large as the median."""
    sizes = np.abs(expected)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4 * np.median(sizes[sizes > 0]))


def test_snippet(run_snippet):
    names = run_snippet("Keras")
    assert_matches(names["features"], names["net"](np.ones((5, 8, 8, 3))))


def test_named_inputs_with_open_dimensions():
    ids, extra = keras.Input((None,), dtype="int32", name="ids"), keras.Input((4,), name="extra")
    pooled = keras.layers.GlobalAveragePooling1D()(keras.layers.Embedding(9, 4)(ids))
    net = keras.Model([ids, extra], {"z": keras.layers.Dense(2)(pooled + extra), "y": pooled})
    with pytest.raises(tilewright.UsageError, match="example inputs"):
        tilewright.compile(net)
    inputs = [np.int32([[1, 8, 3], [0, 2, 2]]), np.ones((2, 4), np.float32)]
    found = tilewright.compile(net, inputs)(extra=inputs[1], ids=inputs[0])
    for name, expected in net(inputs).items():
        assert_matches(found[name], expected)


def test_xception():
    keras.utils.set_random_seed(0)
    net = keras.applications.Xception(weights=None, classifier_activation=None)
    calibrate(net)
    x = keras.random.normal((1, 299, 299, 3))
    assert_matches(tilewright.compile(net)(x), net(x))


def test_example(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["keras_xception.py"])
    runpy.run_path(ROOT / "docs/examples/keras_xception.py")
    assert float(capsys.readouterr().out.split()[-1]) < 1e-7


SHARING_A_PROCESS = """
import sys, threading, numpy as np, tilewright
if sys.argv[1] == "after":
    tilewright.devices()
import tensorflow
def run(device):
    print(tilewright.load(sys.argv[2], device)(-np.ones((3, 8)))[0, 0])
for device in tilewright.devices():
    thread = threading.Thread(target=run, args=[device])
    thread.start()
    thread.join()
print(tensorflow.function(lambda x: x * 2, jit_compile=True)(8.0).numpy())
"""


@pytest.mark.parametrize("order", ["before", "after"])
def test_drivers_work_beside_tensorflows_llvm(monkeypatch, order):
    monkeypatch.setenv("POCL_KERNEL_CACHE", "0")
    package = ROOT / "test/e2e/formats/version-2.twp"
    printed = subprocess.check_output([sys.executable, "-c", SHARING_A_PROCESS, order, package])
    assert printed.split() == [b"16.0"] * (len(tilewright.devices()) + 1)


def test_batch_stays_open():
    net = keras.Sequential([keras.Input((3, 2)), keras.layers.Flatten(), keras.layers.Dense(2)])
    model = tilewright.compile(net)
    for batch in [1, 5]:
        x = keras.random.normal((batch, 3, 2))
        assert_matches(model(x), net(x))

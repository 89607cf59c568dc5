"""PyTorch's dynamic shapes, through compile() and through torch.compile."""

import importlib

import pytest
import torch
from torch import nn

import tilewright
from tilewright import _command

pytestmark = pytest.mark.filterwarnings("error::tilewright.TilewrightWarning")


@pytest.fixture
def compilations(monkeypatch) -> list:
    """The commands that succeed."""
    torch.compiler.reset()
    seen, execute = [], _command.execute
    monkeypatch.setattr(_command, "execute", lambda a, **k: seen.append((execute(a, **k), a)))
    return seen


@pytest.fixture
def keras(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    return importlib.import_module("keras")


def accelerated(function):
    return torch.compile(function, backend="tilewright", dynamic=True, options={"device": "host"})


def test_dynamic_shapes_give_names_bounds_and_typical_sizes():
    class Pair(nn.Module):
        def forward(self, a, b):
            return a.sum(1) + b.sum()

    inputs = {"b": torch.randn(5), "a": torch.randn(4, 3)}
    dynamic = {
        "b": {0: torch.export.Dim("length")},
        "a": {0: torch.export.Dim("batch", min=3, max=9)},
    }
    model = tilewright.compile(Pair(), inputs, dynamic_shapes=dynamic, device="host")
    a, b = model.signature.inputs
    assert a.dimensions == (tilewright.Dimension("batch", 4, 3, 9), None)
    assert (b.dimensions[0].name, b.dimensions[0].typical) == ("length", 5)
    a, b = torch.randn(9, 3), torch.randn(1)
    torch.testing.assert_close(torch.from_numpy(model(a, b)), Pair()(a, b))
    with pytest.raises(tilewright.UsageError, match="only for"):
        tilewright.compile("model.onnx", dynamic_shapes=dynamic)


@torch.no_grad()
def test_one_package_serves_every_size(compilations):
    convolution = nn.Conv2d(3, 4, 3)

    def function(x):
        y = convolution(x).relu()
        return y.permute(0, 2, 3, 1) * 2, y.reshape(x.shape[0], -1).sum(1), x.shape[2] * 2

    fast = accelerated(function)
    for shape in [(2, 3, 8, 9), (5, 3, 11, 7), (4, 3, 6, 13)]:
        x = torch.randn(shape)
        torch.testing.assert_close(fast(x), function(x), check_stride=True, atol=1e-4, rtol=1e-4)
    assert len(compilations) == 1


def test_sizes_that_the_export_ruled_out_get_their_own_package(compilations):
    @torch.compiler.allow_in_graph
    def hidden(x):
        # Dynamo traces with gradients on, and so never learns of this branch.
        return -x if not torch.is_grad_enabled() and x.shape[0] > 4 else x + 0

    fast = accelerated(lambda x: hidden(x))
    for size, sign in [(2, 1), (3, 1), (6, -1)]:
        assert fast(torch.ones(size)).tolist() == [sign] * size
    assert len(compilations) == 2


def test_operator_that_needs_fixed_shapes(compilations, monkeypatch, keras):
    execute = _command.execute

    def refusing(arguments, **options):
        if any(word.startswith("--typical") for word in arguments):
            raise tilewright.InputError("dimension 0 must be fixed when compiling")
        execute(arguments, **options)

    monkeypatch.setattr(_command, "execute", refusing)
    fast = accelerated(lambda x: x.cos())
    for size in [2, 3, 2]:
        torch.testing.assert_close(fast(x := torch.randn(size)), x.cos())
    assert len(compilations) == 2
    net = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)])
    assert tilewright.compile(net, device="host").signature.inputs[0].shape == (1, 4)


def test_keras_model_keeps_its_batch(keras):
    layers = [keras.layers.Conv2D(4, 3), keras.layers.Flatten(), keras.layers.Dense(2)]
    net = keras.Sequential([keras.Input((8, 8, 3)), *layers])
    model = tilewright.compile(net, device="host")
    assert model.signature.inputs[0].dimensions[0].name == "batch"
    for x in [torch.randn(1, 8, 8, 3), torch.randn(5, 8, 8, 3)]:
        torch.testing.assert_close(torch.from_numpy(model(x)), net(x), atol=1e-4, rtol=1e-4)

"""Weights keep the type that their file gave them, and sums stay in f32."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

from graphs import Graph
from reference import assert_close, onnx_runtime

TYPES = [np.float16, ml_dtypes.bfloat16]


def network(dtype, stored=None, tokens=20) -> tuple[Graph, int]:
    """Returns the graph, whose weights are rounded to `dtype`, and how many those are."""
    g, count = Graph(), 0

    def weight(*shape):
        nonlocal count
        values = (g.random(*shape) / np.prod(shape[1:]) ** 0.5).astype(dtype)
        count += values.size
        return g.op("Cast", g.constant(values, stored or dtype), to=TensorProto.FLOAT)

    table = weight(700, 64)
    x = g.op("Gather", table, g.input_of(g.integers(0, 700, tokens)))
    x = g.op("Relu", g.op("MatMul", x, weight(64, 96)))
    x = g.op("Gemm", x, weight(64, 96), transB=1)
    g.output(g.op("MatMul", x, g.op("Transpose", table)))
    image = g.op("Relu", g.conv(g.input(1, 3, 14, 13), 32, 3, 1, 1))
    image = g.batch_norm(g.op("Conv", image, weight(32, 32, 3, 3), pads=[1] * 4), 32)
    g.output(g.op("GlobalMaxPool", image))
    return g, count


def check(tw, dtype, *flags, tokens=20):
    g, _ = network(dtype, tokens=tokens)
    wide, _ = network(dtype, np.float32, tokens)
    package = tw.compile(tw.save(g), *flags)
    assert_close(tw.run(package, g.inputs), onnx_runtime(wide.model(), g.inputs))
    return package


@pytest.mark.parametrize("dtype", TYPES)
def test_each_driver_widens_what_it_reads(tw, driver, dtype):
    check(tw, dtype, "--self-check")


@pytest.mark.parametrize("dtype", TYPES)
def test_each_weight_is_stored_once_in_two_bytes(tw, dtype):
    g, count = network(dtype)
    wide, _ = network(dtype, np.float32)
    narrow, whole = (
        tw.json("inspect", tw.compile(tw.save(model), "--target", "mali")) for model in (g, wide)
    )
    assert 2 * count <= narrow["weight_bytes"] < 2 * count + 2048
    assert narrow["launches"] == whole["launches"]


@pytest.mark.parametrize(
    ("target", "tokens", "widened"),
    [("host-avx2", 1, 0), ("host-avx2", 20, 3), ("generic-cpu", 20, 3)],
)
def test_cpu_widens_at_load_what_is_slow_to_convert(tw, target, tokens, widened):
    tw.env["TILEWRIGHT_DEVICE"] = "host" if "host" in target else "opencl:0"
    package = check(tw, np.float16, "--target", target, tokens=tokens)
    (target, *_) = tw.json("inspect", package)["targets"]
    schedules = [kernel["schedule"] for kernel in target["kernels"]]
    assert sum("widen = true" in schedule for schedule in schedules) == widened
    assert sum(schedule.startswith("winograd") for schedule in schedules) == 1

"""Values that have no right result, which a kernel meets as it runs."""

import numpy as np
import pytest

from reference import assert_close, onnx_runtime

HALF = ["--precision", "f16"]


def assert_faults(tw, package, inputs, *mentions):
    tw.fails("run", package, "--inputs", tw.save_inputs(inputs), "-o", "out.npz", mentions=mentions)


def test_each_fault_names_its_own_node(tw, driver, g):
    def computed(name, *values):
        return g.op("Neg", g.input_of(-np.array(values), name=name))

    table = g.input(3, 20)
    rows = g.op("Gather", table, computed("row", 2, -3), name="rows")
    columns = g.op("GatherElements", table, computed("column", [19] * 20, [0] * 20), axis=1)
    g.output(g.op("Add", rows, columns))
    g.output(g.op("ScatterND", table, computed("put", [1], [-1]), g.input(2, 20), name="placed"))
    numbers = g.input_of(g.integers(-99, 99, 33, dtype=np.int32))
    for operator in ["Div", "Mod"]:
        divisors = g.input_of(g.integers(1, 9, 33, dtype=np.int32), name=f"by{operator}")
        g.output(g.op(operator, numbers, divisors, name=operator))
    package = tw.check(g)

    for name, value, mentions in [
        ("row", -3, ["node 'rows'", "-3 to 2"]),
        ("row", 2**40, ["node 'rows'"]),
        ("column", 21, [f"node '{columns}'", "-20 to 19"]),
        ("put", 4, ["node 'placed'", "-3 to 2"]),
        ("byDiv", 0, ["node 'Div'", "divided by zero"]),
        ("byMod", 0, ["node 'Mod'", "divided by zero"]),
    ]:
        bad = g.inputs[name].copy()
        bad.flat[-1] = value
        assert_faults(tw, package, g.inputs | {name: bad}, *mentions)


def test_equal_kernels_keep_their_own_names(tw, g):
    for name in ["first", "second"]:
        g.output(
            g.op("Div", g.input_of(np.int32([6])), g.input_of(np.int32([3]), name), name=name + "/")
        )
    package = tw.check(g)
    assert len(tw.json("inspect", package)["kernels"]) == 1
    assert_faults(tw, package, g.inputs | {"second": np.int32([0])}, "node 'second/'")
    # Inputs of zeros would fail.
    tw.bench(tw.compile("model.onnx", "--self-check"))


def test_constant_zero_divisor_is_refused_when_compiling(tw, g):
    g.output(g.op("Div", g.input_of(np.arange(2)), g.constant([1, 0]), name="culprit"))
    tw.fails("compile", tw.save(g), "-o", "out.twp", mentions=["culprit", "divided by zero"])


def test_lengths_and_cache_positions_are_checked(tw, g):
    g.opset = 24
    lengths, starts = g.input_of(np.array([3, 1]), "lengths"), g.input_of(np.array([0, 2]), "at")
    g.output(g.op("ReverseSequence", g.input(3, 2), g.op("Abs", lengths), name="reverse"))
    g.output(g.op("TensorScatter", g.input(2, 4, 5), g.input(2, 2, 5), starts, name="append"))
    package = tw.check(g)
    assert_faults(tw, package, g.inputs | {"lengths": np.array([4, 1])}, "'reverse'", "0 to 3")
    assert_faults(tw, package, g.inputs | {"at": np.array([0, 3])}, "'append'", "0 to 2")


ASSERTING = """
func.func @main(%x: tensor<4xi32>, %at: index) -> tensor<4xi32> {
  %c0 = arith.constant 0 : i32
  %one = tensor.extract %x[%at] : tensor<4xi32>
  %unused = func.call @demand(%one) : (i32) -> i32
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%x : tensor<4xi32>) {
  ^bb0(%v: i32):
    %fine = arith.cmpi sge, %v, %c0 : i32
    cf.assert %fine, "no negatives"
    %c9 = arith.constant 9 : i32
    %q = arith.divsi %c9, %v : i32
    linalg.yield %q : i32
  } -> tensor<4xi32>
  return %y : tensor<4xi32>
}
func.func private @demand(%v: i32) -> i32 {
  %c7 = arith.constant 7 : i32
  %fine = arith.cmpi ne, %v, %c7 : i32
  cf.assert %fine, "anything but seven"
  return %v : i32
}
"""


def test_mlir_assertions_indices_and_divisors(tw, driver):
    (tw.folder / "x.MLIR").write_text(ASSERTING)
    package = tw.compile("x.MLIR")

    def inputs(at, *values):
        return {"input0": np.int32(values), "input1": np.int64(at)}

    assert_close(tw.run(package, inputs(0, 1, 7, 3, 4)), {"output0": np.int32([9, 1, 3, 2])})
    assert_faults(tw, package, inputs(1, 1, 7, 3, 4), "cf.assert@20", "anything but seven")
    assert_faults(tw, package, inputs(0, 1, -2, 3, 4), "linalg.generic@6", "no negatives")
    assert_faults(tw, package, inputs(4, 1, 2, 3, 4), "tensor.extract@4", "0 to 3")
    assert_faults(tw, package, inputs(0, 1, 0, 3, 4), "linalg.generic@6", "divided by zero")


def two_layers(g, gain=1.0) -> str:
    x = g.input(20, 32, name="x")
    wide = g.op("MatMul", x, g.constant(g.random(32, 48) * np.float32(gain)), name="wide")
    g.output(g.op("MatMul", g.op("Relu", wide, name="active"), g.weight(48, 8)))
    return x


def test_overflow_of_f16_is_an_error_but_infinity_is_none(tw, driver, g):
    x = two_layers(g)
    package = tw.compile(tw.save(g), *HALF)
    assert_faults(tw, package, {x: g.inputs[x] * 1e5}, "node 'active'", "too large for f16")
    g.inputs[x][3, 4] = np.inf
    assert_close(tw.run(package, g.inputs), onnx_runtime(g.model(), g.inputs), 3e-3)


@pytest.mark.parametrize("shown_by", ["made-up inputs", "given inputs"])
def test_tensor_near_the_limit_stays_in_f32(tw, g, shown_by):
    x = two_layers(g, gain=1e4 if shown_by == "made-up inputs" else 1)
    flags = []
    if shown_by == "given inputs":
        g.inputs[x] *= 1e4
        flags = ["--check-inputs", tw.save_inputs(g.inputs)]
    package = tw.compile(tw.save(g), *HALF, *flags)
    assert_close(tw.run(package, g.inputs), onnx_runtime(g.model(), g.inputs), 3e-3)
    assert tw.json("inspect", package)["weight_bytes"] == 2 * (32 * 48 + 48 * 8)

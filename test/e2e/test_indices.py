"""Indices that arrive at run time."""

import numpy as np
import onnx
import pytest


def assert_refused(tw, package, inputs, *mentions):
    tw.fails("run", package, "--inputs", tw.save_inputs(inputs), "-o", "out.npz", mentions=mentions)


@pytest.mark.parametrize("dtype", [np.int64, np.int32])
def test_index_out_of_range_is_an_error(tw, g, dtype):
    ids = g.input_of(np.array([[0, 9, -10], [-1, 3, 4]], dtype), name="ids")
    flat = g.op("Reshape", g.op("Transpose", ids), g.constant([-1]))
    wide = g.op("Cast", flat, to=onnx.TensorProto.INT64)
    g.output(g.op("Gather", g.weight(10, 4), wide, name="embed"))
    package = tw.check(g)
    for bad in [10, -11, np.iinfo(dtype).max]:
        g.inputs["ids"][1, 1] = bad
        mentions = ["'ids'", "-10 to 9", "'embed'", f"found {bad} at element 4"]
        assert_refused(tw, package, g.inputs, *mentions)


def test_each_part_of_an_input_has_its_own_range(tw, g):
    fields = g.input_of(np.array([[1, 7, 500], [2, 8, -500]]), name="fields")
    for column, rows in enumerate([3, 9]):
        ids = g.op("Gather", fields, g.constant(column), axis=1)
        g.output(g.op("Gather", g.weight(rows, 4), ids))
    package = tw.check(g)
    assert_refused(tw, package, {"fields": np.array([[1, 7, 0], [3, 8, 0]])}, "-3 to 2", "found 3")
    assert_refused(tw, package, {"fields": np.array([[1, 9, 0], [2, 8, 0]])}, "-9 to 8", "found 9")


@pytest.mark.parametrize("indices", [[0, 3], 3])
def test_constant_index_out_of_range_is_refused_when_compiling(tw, g, indices):
    g.output(g.op("Gather", g.input(3, 4), g.constant(indices), name="culprit"))
    tw.fails("compile", tw.save(g), "-o", "out.twp", mentions=["culprit", "3 is out of range"])

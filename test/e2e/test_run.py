"""The `run` command and the arrays that it takes."""

import numpy as np
import pytest

from reference import assert_close, onnx_runtime


@pytest.fixture
def expected(cnn):
    return onnx_runtime(cnn.model(), cnn.inputs)


def test_one_file_for_each_input(tw, g):
    g.output(g.op("Sub", g.input(2, 3, name="a"), g.input(3, name="b"), name="difference"))
    for name, array in g.inputs.items():
        np.save(tw.folder / f"{name}.npy", array)
    package = tw.compile(tw.save(g))
    tw("run", package, "--input", "b=b.npy", "--input", "a=a.npy", "-o", "outputs.npz")
    assert_close(tw.outputs(), {"difference": g.inputs["a"] - g.inputs["b"]})


@pytest.mark.parametrize(
    "convert",
    [np.asfortranarray, lambda x: x.astype(">f4"), lambda x: x.astype(np.float64)],
    ids=["fortran_order", "big_endian", "float64"],
)
def test_other_array_layouts(tw, cnn, package, expected, convert):
    assert_close(tw.run(package, {"pixels": convert(cnn.inputs["pixels"])}), expected)


def test_compressed_archive(tw, cnn, package, expected):
    np.savez_compressed(tw.folder / "small.npz", **cnn.inputs)
    tw("run", package, "--inputs", "small.npz", "-o", "outputs.npz")
    assert_close(tw.outputs(), expected)


def test_wide_integers_must_fit(tw, g):
    g.output(g.op("Neg", g.input_of(np.zeros(2, np.int32), name="counts"), name="negated"))
    package = tw.compile(tw.save(g))
    assert_close(tw.run(package, {"counts": np.int64([7, -9])}), {"negated": np.int32([-7, 9])})
    inputs = tw.save_inputs({"counts": np.int64([7, 2**40])})
    tw.fails("run", package, "--inputs", inputs, "-o", "out.npz", mentions=["counts"])


def test_missing_or_damaged_database_does_not_stop_inference(tw, cnn, package, expected):
    (tw.folder / "damaged.db").write_bytes(b"SQLite format 3\0" + bytes(range(256)) * 20)
    for database in ["missing.db", "damaged.db"]:
        assert_close(tw.run(package, cnn.inputs, "--db", database), expected)
    assert not (tw.folder / "missing.db").exists()

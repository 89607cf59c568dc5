"""The forms in which models arrive."""

import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from graphs import Graph, small_cnn
from reference import assert_close, onnx_runtime


def assert_compiles_as(tw, path, graph, *flags):
    package = tw.compile(path, *flags)
    assert_close(tw.run(package, graph.inputs), onnx_runtime(graph.model(), graph.inputs))


class TestSideFile:
    @pytest.fixture
    def split(self, tw, cnn):
        options = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
        return tw.save(cnn, "models/model.onnx", **options)

    @staticmethod
    def relocate(path, location):
        model = onnx.load(path, load_external_data=False)
        for weight in model.graph.initializer:
            next(e for e in weight.external_data if e.key == "location").value = str(location)
        path.write_bytes(model.SerializeToString())

    def test_is_found_beside_the_model(self, tw, cnn, split):
        assert_compiles_as(tw, split, cnn)

    def test_is_found_behind_a_hub_caches_links(self, tw, cnn, split):
        blobs = tw.folder / "blobs"
        blobs.mkdir()
        for number, file in enumerate([split, split.with_name("weights.bin")]):
            file.symlink_to(file.replace(blobs / str(number)))
        assert_compiles_as(tw, split, cnn)

    @pytest.mark.full
    def test_larger_than_two_gigabytes(self, tw, g):
        rows, offset = 2_200_000, 5 << 30
        table = g.constant(np.zeros((1, 256), np.float32))
        g.output(g.op("Gather", table, g.input_of(np.array([rows - 1, 5])), name="y"))
        model = g.model()
        weight = model.graph.initializer[0]
        weight.dims[0] = rows
        onnx.external_data_helper.set_external_data(weight, "weights.bin", offset, rows * 1024)
        weight.ClearField("raw_data")
        last = g.random(256)
        with (tw.folder / "weights.bin").open("wb") as sparse:
            sparse.seek(offset + (rows - 1) * 1024)
            sparse.write(last.tobytes())
        (tw.folder / "model.onnx").write_bytes(model.SerializeToString())
        package = tw.compile("model.onnx")
        # The whole table may be more than a device's largest buffer, so this only inspects it.
        assert tw.json("inspect", package)["weight_bytes"] == rows * 1024
        with package.open("rb") as file:
            file.seek(-1024, os.SEEK_END)
            assert file.read() == last.tobytes()
        package.unlink()

    def test_offset_past_four_gigabytes(self, tw, g):
        g.output(g.op("Add", g.input(8), g.weight(8)))
        model, offset = g.model(), 5 << 30
        weight = model.graph.initializer[0]
        with (tw.folder / "weights.bin").open("wb") as sparse:
            sparse.seek(offset)
            sparse.write(weight.raw_data)
        onnx.external_data_helper.set_external_data(weight, "weights.bin", offset)
        weight.ClearField("raw_data")
        (tw.folder / "model.onnx").write_bytes(model.SerializeToString())
        assert_compiles_as(tw, "model.onnx", g)

    def test_missing(self, tw, split):
        split.with_name("weights.bin").unlink()
        tw.fails("compile", split, "-o", "out.twp", mentions=["weights.bin"])

    def test_truncated(self, tw, split):
        weights = split.with_name("weights.bin")
        weights.write_bytes(weights.read_bytes()[:-8])
        tw.fails("compile", split, "-o", "out.twp", mentions=["weights.bin"])

    def test_absolute_location_is_refused(self, tw, split):
        self.relocate(split, split.with_name("weights.bin"))
        tw.fails("compile", split, "-o", "out.twp", mentions=["weights.bin"])

    def test_location_above_the_model_is_refused(self, tw, split):
        split.with_name("weights.bin").replace(tw.folder / "weights.bin")
        self.relocate(split, "../weights.bin")
        tw.fails("compile", split, "-o", "out.twp", mentions=["../weights.bin"])


class TestOpenDimensions:
    @pytest.fixture
    def batched(self):
        return small_cnn(3, declared=["batch", 3, 20, 20])

    def test_bound_by_name(self, tw, batched):
        tw.check(batched, "--dim", "batch=3")

    @pytest.mark.parametrize("extent", ["batch", None, -1])
    def test_bound_by_shape(self, tw, extent):
        model = tw.save(small_cnn(3, declared=[extent, 3, 20, 20]))
        assert_compiles_as(tw, model, small_cnn(3), "--shape", "pixels=3x3x20x20")

    def test_left_open(self, tw, batched):
        assert_compiles_as(tw, tw.save(batched), small_cnn(3))

    @pytest.mark.parametrize("extent", [None, -1, "?"])
    def test_bound_by_place(self, tw, extent):
        model = tw.save(small_cnn(3, declared=[extent, 3, 20, 20]))
        assert_compiles_as(tw, model, small_cnn(3), "--dim", "pixels:0=3")

    @pytest.mark.parametrize(
        ("flags", "mention"),
        [
            (["--dim", "batch=3", "--dim", "bacth=3"], "bacth"),
            (["--dim", "batch=3", "--shape", "image=3x3x20x20"], "image"),
            (["--shape", "pixels=3x3x20"], "pixels"),
        ],
        ids=["unknown_dimension", "unknown_input", "wrong_rank"],
    )
    def test_binding_that_does_not_fit(self, tw, batched, flags, mention):
        tw.fails("compile", tw.save(batched), "-o", "out.twp", *flags, mentions=[mention])

    def test_shape_arithmetic_is_evaluated(self, tw, g):
        x = g.input(3, 4, 5, declared=["batch", 4, 5])
        batch = g.op("Gather", g.op("Shape", x), g.constant(0))
        shape = g.op("Concat", g.op("Unsqueeze", batch, g.constant([0])), g.constant([-1]), axis=0)
        g.output(g.op("Relu", g.op("Reshape", x, shape)))
        tw.check(g, "--dim", "batch=3")


def test_const_freezes_an_input(tw, g):
    x, shape = g.input(4, 6, name="x"), g.input_of(np.array([3, 8]), name="shape")
    g.output(g.op("Reshape", x, shape))
    model = tw.save(g)
    np.save(tw.folder / "shape.npy", g.inputs["shape"])
    package = tw.compile(model, "--const", "shape=shape.npy")
    assert tw.json("inspect", package)["outputs"][0]["shape"] == [3, 8]
    assert_close(tw.run(package, {"x": g.inputs["x"]}), onnx_runtime(model, g.inputs))


def test_weights_listed_as_inputs_are_not_exposed(tw, cnn):
    model = cnn.model()
    model.graph.input.extend(
        helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
        for weight in model.graph.initializer
    )
    assert_compiles_as(tw, tw.save(model), cnn)


def test_weights_in_typed_fields(tw, g):
    x = g.input(3)
    bfloat16 = helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
    for dtype in [bfloat16, "f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]:
        weight = g.constant(np.array([0, -2, 100]).astype(dtype))
        g.output(g.op("Mul", x, g.op("Cast", weight, to=onnx.TensorProto.FLOAT)))
    model = g.model()
    for weight in model.graph.initializer:
        values = numpy_helper.to_array(weight)
        weight.CopyFrom(helper.make_tensor(weight.name, weight.data_type, weight.dims, values))
        assert not weight.raw_data
    assert_compiles_as(tw, tw.save(model), g)


def test_odd_names_stay_distinct(tw, g):
    for name in ["a:0", "a/0", "a_0", "*/", 'say "hi"', "it's", "größe 図", "line\\n{0}%s"]:
        g.output(g.op("Neg", g.input(4, name=name), name=f"{name} negated"))
    tw.check(g)


def test_scalars(tw, g):
    scalar, x = g.input(), g.input(2, 3)
    g.output(g.op("Neg", scalar), g.op("Mul", x, scalar), g.op("ReduceSum", x, keepdims=0))
    tw.check(g)


def test_tensors_with_no_elements(tw, g):
    empty, x = g.input(0, 3), g.input(2, 3)
    g.output(
        g.op("Relu", empty),
        g.op("Concat", x, empty, axis=0),
        g.op("ReduceSum", empty, g.constant([0])),
    )
    tw.check(g)


def test_unusual_interfaces(tw, g):
    x = g.input(2, 3)
    g.input(5, name="unused")
    y = g.op("Relu", x)
    g.output(x, g.weight(4), y, g.op("Identity", y, name="same_again"))
    tw.check(g)


def test_model_with_nothing_to_compute(tw, g):
    g.output(g.op("Identity", g.input(2, 3)))
    tw.check(g)


def test_skipped_optional_input(tw, g):
    g.output(g.op("Clip", g.input(4, 5), "", g.constant(0.25, np.float32)))
    tw.check(g)


def test_old_opset_keeps_its_meaning(tw):
    g = Graph(opset=10)
    x = g.input(2, 3, 4, 5)
    g.output(
        g.op("Softmax", x, axis=1),
        g.op("Clip", x, min=-0.5, max=0.25),
        g.op("Pad", x, pads=[0, 0, 1, 2, 0, 0, 0, 1], value=1.5),
        g.op("ReduceSum", x, axes=[1, 3]),
        g.op("Unsqueeze", x, axes=[2]),
    )
    tw.check(g)


def test_upsample(tw):
    g = Graph(opset=7)
    g.output(g.op("Upsample", g.input(1, 2, 3, 3), scales=[1.0, 1.0, 2.0, 3.0]))
    tw.check(g)


def test_empty_roi_and_scales_of_resize_are_absent(tw):
    g = Graph(opset=11)
    empty = g.constant([], np.float32)
    g.output(g.op("Resize", g.input(1, 2, 3, 3), empty, empty, g.constant([1, 2, 5, 7])))
    tw.check(g)


def test_slices_are_clamped(tw, g):
    x, limits = g.input(6, 7), np.iinfo(np.int64)
    for start, end, step in [(2, limits.max, 2), (-2, limits.min, -1), (-100, 100, 3)]:
        g.output(g.op("Slice", x, *(g.constant([value]) for value in (start, end, 1, step))))
    tw.check(g)


def test_concat_of_more_inputs_than_a_kernel_has_arguments(tw, g):
    g.output(g.op("Concat", *(g.input(1, 2) for _ in range(300)), axis=1))
    tw.check(g)


@pytest.mark.full
def test_twenty_million_values(tw, g):
    g.output(g.op("Relu", g.input(20_000_003)))
    tw.check(g)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]], ids=["flat", "coordinates"])
def test_sparse_weights(tw, g, indices):
    values = numpy_helper.from_array(np.float32([7, -2]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
    x = g.input(2, 3, name="x")
    g.output(g.op("Add", g.op("Mul", x, "w"), g.op("Constant", sparse_value=sparse), name="y"))
    model = g.unchecked_model()
    model.graph.sparse_initializer.append(sparse)
    dense = np.float32([[0, 7, 0], [0, 0, -2]])
    found = tw.run(tw.compile(tw.save(model)), g.inputs)
    assert_close(found, {"y": g.inputs["x"] * dense + dense})

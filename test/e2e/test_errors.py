"""Each mistake gets its exit status and one error line, and leaves no file behind."""

import io
import json
import zipfile

import numpy as np
import pytest

from command_line import BAD_USAGE, DEVICE_FAILURE


def pytorch_checkpoint() -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("archive/data.pkl", b"\x80\x02}q\x00.")
    return buffer.getvalue()


def safetensors() -> bytes:
    header = json.dumps({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode()
    return len(header).to_bytes(8, "little") + header + bytes(4)


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 9\n" % (b"0" * 64)
FOREIGN_FILES = {
    "LFS": LFS_POINTER,
    "web page": b"<!DOCTYPE html>\n<html><body>Sign in</body></html>\n",
    "PyTorch": pytorch_checkpoint(),
    "safetensors": safetensors(),
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(64),
    "empty": b"",
}


class TestModel:
    def test_missing(self, tw):
        tw.fails("compile", "absent.onnx", "-o", "out.twp", mentions=["absent.onnx"])

    def test_truncated(self, tw, model):
        whole = model.read_bytes()
        for length in [2, 40, len(whole) // 2, len(whole) - 1]:
            model.write_bytes(whole[:length])
            tw.fails("compile", model, "-o", "out.twp", mentions=[model.name])

    @pytest.mark.parametrize("kind", FOREIGN_FILES)
    def test_foreign_file_is_identified(self, tw, kind):
        (tw.folder / "model.onnx").write_bytes(FOREIGN_FILES[kind])
        tw.fails("compile", "model.onnx", "-o", "out.twp", mentions=["model.onnx", kind])

    def test_package_given_as_a_model(self, tw, model, package):
        package.replace(model)
        tw.fails("compile", model, "-o", "out.twp", mentions=[model.name])

    def test_all_unsupported_operators_are_listed(self, tw, g):
        x = g.op("Foo", g.input(4), domain="com.acme", name="/head/Foo_3")
        g.output(g.op("Baz", g.op("Bar", g.op("Relu", x), domain="com.acme"), domain="com.acme"))
        mentions = ["model.onnx", "/head/Foo_3", "com.acme::Foo", "Bar", "Baz"]
        tw.fails("compile", tw.save(g), "-o", "out.twp", mentions=mentions)

    @pytest.mark.parametrize(
        "add_node",
        [
            lambda g, x: g.conv(x, 4, 5, 3, 3, name="culprit"),
            lambda g, x: g.conv(x, 4, 3, 3, 3, strides=[0, 1], name="culprit"),
            lambda g, x: g.conv(x, 4, 3, 3, 3, group=0, name="culprit"),
            lambda g, x: g.op("Add", x, g.weight(7), name="culprit"),
            lambda g, x: g.op("Add", x, "undefined", name="culprit"),
            lambda g, x: g.op("Reshape", x, g.constant([5, 5]), name="culprit"),
            lambda g, x: g.op("Softmax", x, axis=9, name="culprit"),
        ],
        ids=["channels", "stride", "group", "broadcast", "undefined", "reshape", "axis"],
    )
    def test_invalid_node_is_named(self, tw, g, add_node):
        g.output(add_node(g, g.input(1, 3, 8, 8)))
        tw.fails("compile", tw.save(g.unchecked_model()), "-o", "out.twp", mentions=["culprit"])

    def test_reshape_that_leaves_a_remainder_gives_the_shape_as_asked(self, tw, g):
        g.output(g.op("Reshape", g.input(5, 5), g.constant([-1, 6])))
        model = tw.save(g.unchecked_model())
        tw.fails("compile", model, "-o", "x.twp", mentions=["-1", "25 is no multiple of 6"])

    def test_weight_shorter_than_its_shape(self, tw, cnn):
        model = cnn.model()
        weight = model.graph.initializer[0]
        weight.raw_data = weight.raw_data[:-4]
        tw.fails("compile", tw.save(model), "-o", "out.twp", mentions=[weight.name])

    def test_output_folder_is_missing(self, tw, model):
        tw.fails("compile", model, "-o", "absent/out.twp", mentions=["absent"])


class TestPackage:
    @pytest.fixture
    def assert_refused(self, tw, cnn, package):
        inputs = tw.save_inputs(cnn.inputs)

        def check(contents: bytes):
            package.write_bytes(contents)
            tw.fails("run", package, "--inputs", inputs, "-o", "out.npz", mentions=[package.name])

        return check

    def test_truncated(self, package, assert_refused):
        whole = package.read_bytes()
        for length in [0, 3, 20, 200, len(whole) // 2, len(whole) - 200]:
            assert_refused(whole[:length])

    def test_foreign(self, model, assert_refused):
        for contents in [model.read_bytes(), *FOREIGN_FILES.values()]:
            assert_refused(contents)

    def test_changed_code(self, package, assert_refused):
        assert_refused(package.read_bytes().replace(b"float", b"flaot", 1))

    def test_changed_weight(self, cnn, package, assert_refused):
        last_bias = cnn.model().graph.initializer[-1].raw_data[:4]
        assert_refused(package.read_bytes().replace(last_bias, bytes(4)))

    @pytest.mark.parametrize("command", ["bench", "inspect", "tune"])
    def test_other_commands_refuse_it_too(self, tw, package, command):
        package.write_bytes(package.read_bytes()[:200])
        tw.fails(command, package, mentions=[package.name])


class TestInput:
    @pytest.mark.parametrize(
        ("inputs", "mentions"),
        [
            ({"image": np.zeros((1, 3, 20, 20), np.float32)}, ["image", "pixels"]),
            ({"pixels": np.zeros((1, 20, 20, 3), np.float32)}, ["1x3x20x20", "1x20x20x3"]),
            ({"pixels": np.zeros((1, 3, 20, 20), np.complex64)}, ["pixels"]),
            ({"pixels": np.zeros((1, 3, 20, 20), np.bool_)}, ["pixels"]),
            ({}, ["pixels"]),
        ],
        ids=["name", "shape", "complex", "bool", "missing"],
    )
    def test_wrong(self, tw, package, inputs, mentions):
        arguments = ["--inputs", tw.save_inputs(inputs), "-o", "out.npz"]
        tw.fails("run", package, *arguments, mentions=mentions)

    def test_unreadable(self, tw, cnn, package):
        path = tw.folder / "cat.npy"
        run = ["run", package, "--input", "pixels=cat.npy", "-o", "out.npz"]
        tw.fails(*run, mentions=["cat.npy"])
        np.save(path, cnn.inputs["pixels"])
        for contents in [path.read_bytes()[:-4], path.read_bytes()[:30], b"\xff\xd8\xff\xe0JFIF"]:
            path.write_bytes(contents)
            tw.fails(*run, mentions=["cat.npy"])


class TestDevice:
    @pytest.mark.parametrize("device", ["opencl:99", "99", "no such card"])
    def test_unknown(self, tw, cnn, package, device):
        arguments = ["--inputs", tw.save_inputs(cnn.inputs), "-o", "out.npz", "--device", device]
        tw.fails("run", package, *arguments, status=DEVICE_FAILURE, mentions=[device])

    def test_unknown_in_the_environment(self, tw, package):
        tw.env["TILEWRIGHT_DEVICE"] = "opencl:99"
        tw.fails("bench", package, status=DEVICE_FAILURE, mentions=["opencl:99"])

    def test_no_driver(self, tw, cnn, model, package):
        tw.hide_drivers()
        inputs = tw.save_inputs(cnn.inputs)
        run = ["run", package, "--inputs", inputs, "-o", "out.npz"]
        tw.fails(*run, status=DEVICE_FAILURE, mentions=["driver", "--no-host"])
        tw.fails("tune", model, "--device", "opencl:0", status=DEVICE_FAILURE, mentions=["driver"])


@pytest.mark.parametrize(
    "line",
    [
        "frobnicate",
        "compile model.onnx",
        "compile model.onnx -o out.twp --no-such-flag",
        "compile model.onnx -o out.twp --dim batch",
        "compile model.onnx -o out.twp --shape pixels=1xthree",
        "tune model.onnx --budget soon",
        "run model.twp --inputs inputs.npz",
        "run model.twp --input pixels -o out.npz",
        "bench model.twp --runs 0",
    ],
)
def test_bad_usage(tw, cnn, package, line):
    tw.save_inputs(cnn.inputs)
    tw.fails(*line.split(), status=BAD_USAGE)

"""Models and InferenceSessions with open dimensions."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import tilewright
from bootstrap.folders import ROOT
from graphs import Graph
from tilewright import _command
from tilewright._sweep.plan import read_plan

pytestmark = pytest.mark.filterwarnings("error::tilewright.TilewrightWarning")


@pytest.fixture(autouse=True)
def _on_the_host(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "host")


@pytest.fixture
def compilations(monkeypatch) -> list:
    """The commands that succeed."""
    seen, execute = [], _command.execute
    monkeypatch.setattr(_command, "execute", lambda a, **k: seen.append((execute(a, **k), a)))
    return seen


def scaling(factor=2) -> onnx.ModelProto:
    g = Graph()
    x = g.input(3, 256, name="x", declared=["rows", 256])
    g.output(g.op("Mul", x, g.constant(np.full(256, factor), np.float32), name="y"))
    return g.model()


def rows(count: int) -> np.ndarray:
    return Graph().random(count, 256)


@pytest.mark.parametrize("offset", [0, 4, 16, 48])
def test_large_input_may_start_anywhere(offset):
    """Older host code assumes more of an address than newer code does."""
    memory = np.empty(2**20 + 256, np.uint8)
    x = np.ndarray((1024, 256), np.float32, memory, -memory.ctypes.data % 128 + offset)
    x[:] = rows(1024).round()
    np.testing.assert_array_equal(tilewright.compile(scaling())(x), 2 * x)
    older = tilewright.load(ROOT / "test/e2e/formats/version-4.twp")
    x = x.reshape(-1, 8)
    np.testing.assert_array_equal(older(x), np.maximum(x @ np.arange(-16, 16).reshape(8, 4), 0))


def test_one_model_takes_any_shape_from_any_thread():
    model = tilewright.compile(scaling())
    assert str(model.signature) == "(x: f32[rows, 256]) -> (y: f32[rows, 256])"
    with ThreadPoolExecutor(3) as pool:
        inputs = [rows(count) for count in [1, 0, 7, 2000, *range(30)]]
        for x, y in zip(inputs, pool.map(model, inputs), strict=True):
            np.testing.assert_array_equal(y, 2 * x)
    assert model.profile(rows(5))


@pytest.mark.parametrize("bounds", [(2, 9), range(2, 10)])
def test_bounds_and_typical_sizes(bounds):
    model = tilewright.compile(scaling(), dims={"rows": bounds}, typical={"rows": [2, 8]})
    found = [signature.inputs[0].dimensions for signature in model.signatures]
    assert found == [(tilewright.Dimension("rows", size, 2, 9), None) for size in [2, 8]]
    assert model.signature.inputs[0].shape == (-1, 256)
    with pytest.raises(tilewright.InputError, match="input 'x': dimension 0 is 10"):
        model(rows(10))
    assert model(rows(9)).shape == (9, 256)


def test_buffers_need_a_shape():
    model = tilewright.compile(scaling())
    with pytest.raises(tilewright.UsageError, match="shape"):
        model.buffer("x")
    with pytest.raises(tilewright.InputError, match="rows, 256"):
        model.buffer("x", shape=(3, 4))
    for count in [3, 5]:
        state = model.buffer("x", shape=(count, 256))
        state.write(rows(count))
        model.run([state], into={"y": state})
        np.testing.assert_array_equal(state.read(), 2 * rows(count))
    with pytest.raises(tilewright.InputError, match="expected a buffer"):
        model.run([rows(2)], into={"y": state})


def assert_scales(session, factor, counts=(3,)):
    for x in map(rows, counts):
        np.testing.assert_array_equal(session.run(None, {"x": x})[0], factor * x)


def test_session_compiles_once_and_finds_its_package_again(compilations):
    onnx.save(scaling(), "model.onnx")
    for source in ["model.onnx", Path("model.onnx").read_bytes()]:
        assert_scales(tilewright.InferenceSession(source), 2, [1, 13, 4])
    assert len(compilations) == 1
    (entry,) = Path("cache/tilewright/models").iterdir()
    entry.write_bytes(b"damaged")
    assert_scales(tilewright.InferenceSession("model.onnx"), 2)
    assert len(compilations) == 2


def test_changed_side_file_compiles_again():
    onnx.save(scaling(), "model.onnx", save_as_external_data=True, location="w", size_threshold=0)
    assert_scales(tilewright.InferenceSession("model.onnx"), 2)
    np.full(256, 3, np.float32).tofile("w")
    assert_scales(tilewright.InferenceSession("model.onnx"), 3)


def test_session_works_without_a_cache():
    Path("cache").write_text("not a folder")
    assert_scales(tilewright.InferenceSession(scaling()), 2)


def refuse_open_shapes(monkeypatch, message: str) -> None:
    execute = _command.execute

    def refusing(arguments, **options):
        if not any(word.startswith("--shape") for word in arguments):
            raise tilewright.InputError(message)
        execute(arguments, **options)

    monkeypatch.setattr(_command, "execute", refusing)


def test_operator_that_needs_fixed_shapes(monkeypatch, compilations):
    refuse_open_shapes(monkeypatch, "node 'y': dimension 0 must be fixed when compiling")
    assert_scales(tilewright.InferenceSession(scaling()), 2, [1, 2, 1])
    assert len(compilations) == 2


def test_other_failure_of_open_shapes_is_a_warning(monkeypatch):
    refuse_open_shapes(monkeypatch, "something else")
    with pytest.warns(tilewright.TilewrightWarning, match="something else"):
        assert_scales(tilewright.InferenceSession(scaling()), 2)


@pytest.mark.parametrize("library", [onnxruntime, tilewright], ids=["their", "our"])
def test_what_libraries_ask_of_a_session(library):
    model = scaling()
    model.producer_name, model.model_version = "maker", 7
    onnx.helper.set_model_props(model, {"character": "a\nb"})
    options = library.SessionOptions()
    options.graph_optimization_level = library.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})]
    data = model.SerializeToString()
    ours = tilewright.InferenceSession(data, sess_options=options, providers=providers)
    theirs = onnxruntime.InferenceSession(data, providers=providers)
    assert ours.get_providers() == theirs.get_providers()
    assert ours.get_session_options() is options
    for name, value in vars(ours.get_modelmeta()).items():
        assert value == getattr(theirs.get_modelmeta(), name)
    stop = library.RunOptions()
    stop.terminate = True
    with pytest.raises(tilewright.Error, match="terminate"):
        ours.run(None, {"x": rows(1)}, stop)


def test_session_option_fixes_a_dimension():
    options = tilewright.SessionOptions()
    options.add_free_dimension_override_by_name("rows", 3)
    options.add_free_dimension_override_by_name("absent", 1)
    session = tilewright.InferenceSession(scaling(), options)
    assert_scales(session, 2)
    with pytest.raises(tilewright.InputError, match="3x256"):
        session.run(None, {"x": rows(4)})


def test_sweep_takes_bounds_and_typical_sizes():
    onnx.save(scaling(), "model.onnx")
    plan = Path("plan.toml")
    start = '[[model]]\npath = "model.onnx"\n'
    plan.write_text(start + 'dims = {rows = "1..64", b = [1, 2]}\ntypical = {rows = [1, 32]}')
    flags = ("--dim=rows=1..64", "--dim=b=1,2", "--typical=rows=1,32")
    assert read_plan(plan).workloads[0].flags[:3] == flags
    plan.write_text(start + 'dims = {rows = "64..1"}')
    with pytest.raises(tilewright.InputError, match="rising bounds"):
        read_plan(plan)

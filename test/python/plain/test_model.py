"""Compiling, tuning, loading and calling."""

import gc
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import tilewright
from bootstrap.folders import BUILD
from graphs import Graph, small_cnn
from reference import assert_close, onnx_runtime


@pytest.fixture
def pair() -> Graph:
    """`sum` and `total` of `x` and `n`."""
    g = Graph()
    x, n = g.input(2, 3, name="x"), g.input_of(np.int8([1, 2, 3]), name="n")
    g.output(g.op("Add", x, g.op("Cast", n, to=1), name="sum"), g.op("ReduceSum", x, name="total"))
    return g


@pytest.mark.parametrize("heading", ["Compile and call", "In place of ONNX Runtime"])
def test_snippet(run_snippet, heading):
    names = run_snippet(heading)
    scores = names["scores"] if "scores" in names else names["model"](names["pixels"])
    assert scores.argmax() == 7


def test_every_device_gives_the_answer():
    g = small_cnn()
    expected = onnx_runtime(g.model(), g.inputs)
    assert tilewright.devices()[-1].address == "host"
    for device in tilewright.devices():
        model = tilewright.compile(g.model(), device=device)
        assert model.device == device
        assert_close({"logits": model(**g.inputs)}, expected)


def in_new_process(code: str, **variables) -> subprocess.CompletedProcess:
    command = [sys.executable, "-c", "import os, tilewright\n" + code]
    env = os.environ | variables
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)


FORKING = """
model = tilewright.load("model.twp", device=os.environ["DEVICE"])
x, n = [[1.0] * 3] * 2, [1, 2, 3]
model(x, n)
if os.fork() == 0:
    try:
        print(model(x, n)["total"].item())
    except tilewright.DeviceError as error:
        print(error)
    del model
    print(tilewright.load("model.twp")(x, n)["total"].item())
else:
    assert os.wait()[1] == 0
    print(model(x, n)["total"].item())
"""


@pytest.mark.parametrize("device", ["opencl:0", "vulkan:0", "host"])
def test_forked_process_gets_an_answer_or_the_cure(pair, device):
    tilewright.compile(pair.model(), output="model.twp")
    result = in_new_process(FORKING, DEVICE=device)
    inherited, *others = result.stdout.splitlines()
    assert (result.returncode, others) == (0, ["6.0", "6.0"]), result.stderr
    assert inherited == "6.0" if device == "host" else '"spawn"' in inherited


def test_library_passes_over_a_driver_that_crashed(pair):
    tilewright.compile(pair.model(), output="model.twp")
    probes = BUILD / "probes"
    gpu = {"OPENCL_LAYERS": str(probes / "libopencl-faults.so"), "PROBE_GPU": "1"}

    def load(device=None, fault=""):
        code = f"print(tilewright.load('model.twp', {device!r}).device.address)"
        return in_new_process(code, **gpu, PROBE=fault)

    assert load(fault="crash").returncode == -signal.SIGABRT
    second = load(fault="crash")
    assert second.stdout == "host\n"
    assert "the driver crashed" in second.stderr
    assert [load("opencl:0").stdout, load().stdout] == ["opencl:0\n"] * 2


def test_read_only_home_hides_no_driver():
    Path("home").touch()
    home = {"XDG_CACHE_HOME": str(Path("home/cache").absolute())}
    code = "del os.environ['POCL_CACHE_DIR']; print(tilewright.devices()[0].address)"
    assert in_new_process(code, **home).stdout == "opencl:0\n"


def test_fault_leaves_state_and_model_as_they_were():
    g = Graph()
    state, step = g.input_of(np.int32([64]), name="state"), g.input_of(np.int32([2]), name="by")
    g.output(g.op("Div", g.op("Add", state, step), step, name="next"))
    for device in tilewright.devices():
        model = tilewright.compile(g.model(), device=device)
        kept = model.buffer("state")
        model.run([[62], [2]], into={"next": kept})
        with pytest.raises(tilewright.InputError, match=r"node 'next'.*divided by zero"):
            model.run([[9], [0]], into={"next": kept})
        assert model(kept, [4]) == 9


def test_output_does_not_replace_the_models_weights():
    onnx.save(small_cnn().model(), "model.onnx", save_as_external_data=True, location="weights")
    before = Path("weights").read_bytes()
    for output in ["weights", "model.onnx"]:
        with pytest.raises(tilewright.UsageError, match="would replace"):
            tilewright.compile("model.onnx", device="host", output=output)
    assert Path("weights").read_bytes() == before


def test_inputs_by_name_or_position_and_of_other_types(pair):
    model = tilewright.compile(pair.model())
    assert "(x: f32[2, 3], n: i8[3]) -> (sum: f32[2, 3], total: f32[1, 1])" in repr(model)
    x = np.arange(6.0).reshape(3, 2).T

    class Foreign:
        __dlpack__, __dlpack_device__ = x.__dlpack__, x.__dlpack_device__

    for outputs in [
        model(x, [1, 2, 3]),
        model(Foreign(), n=np.uint64([1, 2, 3])),
        model.run({"n": [1, 2, 3], "x": x.astype(">f4")}),
    ]:
        added, _ = outputs
        assert added.tolist() == [[1, 4, 7], [2, 5, 8]]
        assert outputs["total"] is outputs[1]
        assert outputs["total"] == 15


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((2, 3)),), r"\['x', 'n'\]"),
        ((np.ones((3, 2)), [1, 2, 3]), "'x' 2x3.*but found.*'x' 3x2"),
        ((np.ones((2, 3)), [1, 200, 3]), "200 does not fit in i8"),
        ((np.ones((2, 3)), [1.5, 2, 3]), "expected i8, but found float64"),
        (("text", [1, 2, 3]), "expected f32"),
    ],
)
def test_wrong_inputs(pair, arguments, message):
    model = tilewright.compile(pair.model(), device="host")
    with pytest.raises(tilewright.InputError, match=message):
        model(*arguments)


def test_errors_carry_the_programs_messages(pair):
    with pytest.raises(tilewright.InputError, match=r"absent\.twp"):
        tilewright.load("absent.twp")
    with pytest.raises(tilewright.InputError, match="--dim names 'bacth'"):
        tilewright.compile(small_cnn(declared=["batch", 3, 20, 20]).model(), dims={"bacth": 1})
    with pytest.raises(tilewright.DeviceError, match="no such card"):
        tilewright.compile(pair.model(), device="no such card")
    with pytest.raises(tilewright.UsageError, match="--budget"):
        tilewright.tune(pair.model(), budget="soon")
    with pytest.raises(tilewright.UsageError, match="'shape'"):
        tilewright.compile(pair.model(), shape={})
    with pytest.raises(tilewright.UsageError, match="found dict"):
        tilewright.compile({})
    with pytest.warns(tilewright.TilewrightWarning, match=r"absent\.db"):
        tilewright.compile(pair.model(), database="absent.db")


def test_several_shapes_examples_and_constants(pair):
    open_batch = small_cnn(declared=["batch", 3, 20, 20]).model()
    model = tilewright.compile(open_batch, dims={"batch": [1, 3]}, device="host")
    assert [model(np.ones((n, 3, 20, 20))).shape for n in (3, 1)] == [(3, 10), (1, 10)]
    model = tilewright.compile(open_batch, np.ones((2, 3, 20, 20)), device="host")
    assert model.signature.inputs[0].shape == (2, 3, 20, 20)
    model = tilewright.compile(pair.model(), constants={"n": [4, 5, 6]})
    assert model(np.zeros((2, 3)))["sum"][0].tolist() == [4, 5, 6]


def test_scalars_empty_tensors_and_bf16():
    g = Graph()
    halves = g.input_of(np.zeros(2, ml_dtypes.bfloat16))
    g.output(g.op("Neg", g.input()), g.op("Neg", g.input(0, 2)), g.op("Cast", halves, to=1))
    scalar, empty, wide = tilewright.compile(g.model())([1.5, -2.0], 3, np.ones((0, 2)))
    assert (scalar.shape, scalar, empty.shape, wide.tolist()) == ((), -3, (0, 2), [1.5, -2])


def test_package_for_another_machine_is_saved_and_temporary_files_go(pair):
    model = tilewright.compile(pair.model(), targets=["host-aarch64"])
    assert "cannot run" in repr(model)
    model.save("arm.twp")
    path = Path(model)
    assert Path("arm.twp").read_bytes() == path.read_bytes()
    del model
    gc.collect()
    assert not path.exists()


def test_tuning_shows_progress_and_reaches_later_loads(pair, capsys):
    tilewright.compile(pair.model(), output="plain.twp")
    tuned = tilewright.tune("plain.twp", budget=2)
    assert "Tuned on" in capsys.readouterr().err
    assert tuned.tuned_kernels == tilewright.load("plain.twp").tuned_kernels > 0
    assert tilewright.load("plain.twp", database=False).tuned_kernels == 0


def test_profile_names_the_nodes(pair):
    steps = tilewright.compile(pair.model()).profile(**pair.inputs)
    assert {"sum", "total"} <= {node for step in steps for node in step.nodes}
    assert all(step.seconds > 0 for step in steps)


def test_buffer_carries_a_state(pair):
    model = tilewright.compile(pair.model())
    state = model.buffer("x")
    state.write(np.ones((2, 3)))
    for _ in range(3):
        outputs = model.run([state, [1, 2, 3]], into={"sum": state})
    assert outputs["sum"] is state
    assert state.read()[0].tolist() == [4, 7, 10]
    assert model(np.zeros((2, 3)), [1, 1, 1])["sum"].sum() == 6
    with pytest.raises(tilewright.InputError, match="expected a buffer for total"):
        model.run(pair.inputs, into={"total": state})


def test_threads_share_a_model(pair):
    model = tilewright.compile(pair.model())
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda n: model(np.full((2, 3), n), [0, 0, 0])[1].item(), range(400))
    assert list(totals) == [6 * n for n in range(400)]


def test_other_threads_run_during_a_call():
    g = Graph()
    x = g.input(1500, 1500)
    g.output(g.op("MatMul", x, x))
    model = tilewright.compile(g.model(), device="host")
    model(**g.inputs)
    frames = set()
    caller = threading.Thread(target=lambda: [model(**g.inputs) for _ in range(3)])
    interval = sys.getswitchinterval()
    # The caller then gives up the GIL only of its own accord.
    sys.setswitchinterval(100)
    try:
        caller.start()
        while caller.is_alive():
            if frame := sys._current_frames().get(caller.ident):
                frames.add(frame.f_code.co_qualname)
            caller.join(0.001)
    finally:
        sys.setswitchinterval(interval)
    assert "Session.run" in frames


def test_interrupt_stops_a_tune_and_keeps_its_records():
    Path("model.onnx").write_bytes(small_cnn().model().SerializeToString())
    script = "import tilewright; tilewright.tune('model.onnx', budget='1h', output='out.twp')"
    with subprocess.Popen(
        [sys.executable, "-c", script], stderr=subprocess.PIPE, text=True
    ) as child:
        assert "kernels" in child.stderr.readline()
        child.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in child.stderr.read()
    assert tilewright.compile("model.onnx").tuned_kernels > 0


def test_command_names_a_missing_library(tmp_path, monkeypatch, pair):
    command = [sys.executable, "-m", "tilewright", "--version"]
    assert subprocess.check_output(command, text=True).startswith("tilewright ")
    program = BUILD / "bin/tilewright"
    Path("bin").mkdir()
    Path("bin/tilewright").write_bytes(program.read_bytes().replace(b"libzip.so.", b"libzip.so_"))
    Path("bin/tilewright").chmod(0o755)
    monkeypatch.setenv("TILEWRIGHT_ROOT", str(tmp_path))
    with pytest.raises(tilewright.Error, match="libzip"):
        tilewright.compile(pair.model())


def test_replaced_file_never_changes_an_answer():
    def scaling(factor):
        g = Graph()
        g.output(g.op("Mul", g.input(1, declared=["n"], name="x"), g.constant(factor, np.float32)))
        return g.model()

    double = tilewright.compile(scaling(2), np.ones(1), output="model.twp")
    loaded = tilewright.load("model.twp")
    tilewright.compile(scaling(3), np.ones(1), output="model.twp")
    assert double([1]) == loaded([1]) == 2
    with pytest.raises(tilewright.InputError, match="has changed"):
        loaded.save("copy.twp")

    Path("model.onnx").write_bytes(scaling(2).SerializeToString())
    session = tilewright.InferenceSession("model.onnx")
    Path("model.onnx").write_bytes(scaling([3]).SerializeToString())
    with pytest.raises(tilewright.InputError, match="has changed"):
        session.run(None, {"x": [1]})
    with pytest.raises(tilewright.InputError, match="cannot write"):
        tilewright.tune("model.twp", budget="1h", output="absent/out.twp")

"""The zip for Windows, under Wine. Packages come from the compiler on Linux."""

import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

from bootstrap import conda, wine
from bootstrap.folders import BUILD, ROOT, WINDOWS_BUILD
from command_line import BAD_INPUT, BAD_USAGE, HANG_SECONDS, CommandLine
from graphs import Graph, small_cnn
from quantized_graphs import all_dot_products, decoder
from reference import assert_close, onnx_runtime
from test_cross import functions

pytestmark = pytest.mark.wine
DEVICES = ["host", "opencl:0", "vulkan:0"]
FOLDER = "模型 é"
TEMPORARY = WINDOWS_BUILD / "临时 é"
# Windows 10 has all of these.
SYSTEM_LIBRARY = re.compile(r"(advapi32|kernel32|msvcrt|api-ms-win-(core-synch|crt-math)-.*)\.dll")


def execute(*command, **options) -> str:
    words = list(map(str, command))
    options |= {"stdin": subprocess.DEVNULL, "timeout": HANG_SECONDS}
    result = subprocess.run(words, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def variables():
    with wine.installation(WINDOWS_BUILD / "wine") as found:
        # Wine takes this variable from its registry alone.
        setting = [
            "reg",
            "add",
            r"HKCU\Environment",
            "/v",
            "TMP",
            "/f",
            "/d",
            wine.spelt(TEMPORARY),
        ]
        execute(wine.WINE, *setting, env=os.environ | found)
        yield found


@pytest.fixture(scope="module")
def tree(tmp_path_factory) -> Path:
    """The zip's, with the examples built against its CMake package."""
    folder = tmp_path_factory.mktemp("zip") / FOLDER
    (archive,) = (BUILD / "packages").glob("*.zip")
    zipfile.ZipFile(archive).extractall(folder)
    tree = folder / archive.stem
    build = tmp_path_factory.mktemp("examples")
    # MinGW's resource compiler cannot take the name of that folder.
    (build / "tree").symlink_to(tree)
    toolchain = ["--toolchain", ROOT / "tools/cmake/Windows.cmake", "-G", "Ninja"]
    source = build / "tree/share/doc/tilewright/examples"
    execute("cmake", *toolchain, "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={build}/tree")
    execute("cmake", "--build", build)
    for program in build.glob("*.exe"):
        shutil.copy(program, tree / "bin")
    return tree


@pytest.fixture
def win(tmp_path, tw, tree, variables) -> CommandLine:
    """Works in the folder of `tw`. Its own folders, the temporary one too, have hard names."""
    shutil.rmtree(TEMPORARY, ignore_errors=True)
    TEMPORARY.mkdir()
    os.utime(TEMPORARY, (0, 0))
    scratch = tmp_path / FOLDER
    scratch.mkdir()
    win = CommandLine(scratch)
    win.folder, win.program, win.wrapper = tw.folder, tree / "bin/tilewright.exe", [wine.WINE]
    win.env |= variables
    win.env |= {f"XDG_{k.upper()}_HOME": wine.spelt(win.home / k) for k in ("cache", "data")}
    return win


def launch(win: CommandLine, program: Path, *arguments) -> str:
    return execute(wine.WINE, program, *arguments, cwd=win.folder, env=win.env)


@pytest.mark.parametrize("suite", ["runtime", pytest.param("tuner", marks=pytest.mark.full)])
def test_unit_tests_pass(win, suite):
    assert "All tests passed" in launch(win, WINDOWS_BUILD / f"bin/tilewright-test-{suite}.exe")


def test_library_serves_threads_buffers_and_tuning(tw, win, g):
    """The cases are in test/unit/runtime/EmbeddingTest.cpp, which describes this model."""
    state, ids = g.input(64, 64), g.input_of(g.integers(0, 10, 64))
    mixed = g.op("MatMul", state, g.weight(64, 64))
    g.output(g.op("Tanh", g.op("Add", mixed, g.op("Gather", g.weight(10, 64), ids))))
    package = tw.compile(tw.save(g), "--target", "host", "--self-check", "--candidates", 2)
    win.env |= {"TEST_PACKAGE": wine.spelt(package), "TILEWRIGHT_DEVICE": "host"}
    program = WINDOWS_BUILD / "bin/tilewright-test-runtime.exe"
    assert "in 5 test cases" in launch(win, program, "[package]")


def test_files_need_only_what_windows_has_and_export_only_the_c_api(tree):
    files = sorted(tree.glob("bin/tilewright*"))
    assert [file.stem for file in files] == [f"tilewright{n}" for n in ("-tune", "-worker", "", "")]
    for file in files:
        listing = execute("x86_64-w64-mingw32-objdump", "-p", file)
        needed = re.findall(r"DLL Name: (\S+)", listing)
        assert needed
        assert [name for name in needed if not SYSTEM_LIBRARY.fullmatch(name.lower())] == []
        if file.suffix == ".dll":
            header = (tree / f"include/{file.stem.replace('-', '_')}.h").read_text()
            exported = re.findall(r"^\t\[ *\d+\] (\w+)$", listing, re.MULTILINE)
            assert set(exported) == set(re.findall(r"\b(tw_\w+)\(", header))


def test_program_in_msvcs_manner_links_the_libraries(tw, win, tree):
    """With Clang's stand-ins for cl and link, and no C library, since Microsoft's is not here."""
    (tw.folder / "app.c").write_text(
        """#include <tilewright_tune.h>
        int start(void) {
          tw_device *device;
          if (tw_device_open("host", &device) != TW_OK) return 1;
          int isWrong = tw_device_get_info(device)->kind != TW_DEVICE_CPU;
          tw_device_release(device);
          return isWrong || tw_tune(0, 0) != TW_ERROR_USAGE;
        }"""
    )
    flags = ["/c", "/W4", "/WX", "/GS-", "/Zl", "/clang:-ffreestanding", f"/I{tree}/include"]
    execute("clang-cl-22", *flags, "app.c", cwd=tw.folder)
    flags = ["/entry:start", "/subsystem:console", "/opt:ref", f"/out:{tree}/bin/app.exe"]
    execute("lld-link-22", *flags, "app.obj", *tree.glob("lib/*.lib"), cwd=tw.folder)
    launch(win, tree / "bin/app.exe")


@pytest.mark.parametrize("build", [small_cnn, functions, all_dot_products])
def test_host_code_gives_linuxs_answer(tw, win, build):
    g = build()
    package = tw.compile(tw.save(g.unchecked_model()), "--target", "host")
    found, expected = (side.run(package.name, g.inputs, "--device", "host") for side in (win, tw))
    for name, values in expected.items():
        # Only the C library's functions may differ, by a rounding.
        np.testing.assert_allclose(found[name], values, rtol=2e-7 if build is functions else 0)


def test_example_gives_linuxs_answer_with_open_shapes_and_state(tw, win, tree):
    g = Graph()
    x = g.input_of(g.random(3, 16), "x", ["steps", 16])
    past = g.input_of(g.random(5, 16), "past", ["past", 16])
    keys = g.op("Concat", past, g.op("MatMul", x, g.weight(16, 16)), axis=0)
    scores = g.op("Softmax", g.op("MatMul", x, g.op("Transpose", keys)))
    g.output(g.op("MatMul", scores, keys), g.op("Identity", keys, name="present"))
    flags = ["--state", "present=past", "--target", "host", "--target", "generic-gpu"]
    (tw.folder / FOLDER).mkdir()
    name = f"{FOLDER}/stream.twp"
    tw.compile(tw.save(g.unchecked_model()), *flags, name=name)
    library = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-ltilewright"]
    source = [f"-I{ROOT}/runtime/include", ROOT / "docs/examples/stream_package.c"]
    execute("cc", *source, *library, "-o", tw.folder / "linux")
    for device in DEVICES:
        tw.env["TILEWRIGHT_DEVICE"] = win.env["TILEWRIGHT_DEVICE"] = device
        words = [name, 7, 1, 33, 1]
        expected = execute("./linux", *words, cwd=tw.folder, env=tw.env)
        assert launch(win, tree / "bin/stream_package.exe", *words) == expected
        assert f"On {device}" in expected
        assert "hold 42 positions" in expected
        assert len(set(re.findall(r"= (\S+)", expected))) == 4


@pytest.mark.parametrize("device", ["host", "opencl:0"])
def test_tuning_in_a_long_path_writes_a_database_that_linux_reads(tw, win, cnn, model, device):
    deep = Path(FOLDER, "a" * 150, "b" * 150)
    (tw.folder / deep).mkdir(parents=True)
    package, database = deep / "模型.twp", deep / "新/调优.db"
    tw.compile(model, "--target", device, "--candidates", 3, name=package)
    before = (tw.folder / package).stat().st_ino
    flags = ["--device", device, "--db", database]
    assert "Tuned on" in win("tune", package, *flags, "--trials", 2, "-o", package).stdout
    assert (tw.folder / package).stat().st_ino != before
    assert {path.name for path in (tw.folder / deep).iterdir()} == {"模型.twp", "新"}
    # The workers have used it, and left nothing.
    assert TEMPORARY.stat().st_mtime > 0
    assert not list(TEMPORARY.iterdir())

    assert tw.bench(package, *flags)["tuned_kernels"] > 0
    assert_close(win.run(package, cnn.inputs, *flags), onnx_runtime(model, cnn.inputs))
    for name, side in [("windows", win), ("linux", tw)]:
        side("db", "export", "--db", database, "-o", f"{name}.jsonl")
    assert (tw.folder / "windows.jsonl").read_bytes() == (tw.folder / "linux.jsonl").read_bytes()


def test_examples_tune_and_run_with_the_libraries(tw, win, tree, model):
    package = tw.compile(model, "--target", "host", "--candidates", 2, name="é.twp").name
    win.env["TILEWRIGHT_DEVICE"] = "host"
    launch(win, tree / "bin/tune_package.exe", package, f"{FOLDER}/é.db", 2)
    printed = launch(win, tree / "bin/run_package.exe", package, f"{FOLDER}/é.db")
    assert "logits" in printed
    assert " 0 of " not in printed


def test_bad_files_and_commands_are_refused(tw, win, cnn, model):
    whole = tw.compile(model, "--target", "host").read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    inputs = ["--inputs", tw.save_inputs(cnn.inputs).name]
    for contents, complaint in [
        (flipped, "damaged"),
        (whole[:middle], "truncated"),
        (b"", "not a"),
    ]:
        (tw.folder / "模型.twp").write_bytes(contents)
        win.fails("run", "模型.twp", *inputs, "-o", "out.npz", mentions=["模型.twp", complaint])
    win.fails("run", "absent.twp", "-o", "out.npz", mentions=["absent.twp", "cannot read"])
    win.fails("run", "model.twp", *inputs, "-o", "no/out.npz", mentions=["cannot write"])
    for used in ["MODEL.TWP", "Inputs.npz"]:
        win.fails("run", "model.twp", *inputs, "-o", used, status=BAD_USAGE, mentions=["replace"])
    win.fails("compile", model.name, "-o", "x.twp", status=BAD_INPUT, mentions=["Linux"])


def test_command_outlives_a_driver_that_crashes(tw, win, cnn, model):
    package = tw.compile(model, "--target", "host", "--target", "generic-gpu", "--emit", "opencl-c")
    win.probe("crash", gpu=True)
    result = win(
        "run", package.name, "--inputs", tw.save_inputs(cnn.inputs).name, "-o", "outputs.npz"
    )
    assert result.stderr.count("the driver crashed") == 1
    assert_close(win.outputs(), onnx_runtime(model, cnn.inputs))
    assert list(win.home.glob("cache/tilewright/crashes/*/crashed"))


def test_released_package_runs(win):
    package = wine.spelt(ROOT / "test/e2e/formats/version-2.twp")
    assert "Passed on host" in win("check", package, "--device", "host").stdout


@pytest.mark.full
def test_wheel_loads_runs_and_tunes(tw, win):
    python = conda.install("windows-python")
    if not python:
        pytest.skip("conda-forge's Python for Windows cannot be installed")
    (wheel,) = (BUILD / "wheels/windows").glob("*.whl")
    pip = ["/usr/bin/python3", "-m", "pip", "install", "--quiet", "--only-binary=:all:"]
    pip += ["--platform=win_amd64", "--python-version=3.11", f"--target={win.home}/site"]
    # NumPy 2 calls functions of the C library that Debian's Wine lacks.
    execute(*pip, wheel, "numpy<2")
    tw.compile(
        tw.save(decoder().unchecked_model()),
        "--state",
        "present.*=past.*",
        "--target",
        "host",
        name="é.twp",
    )
    tw.compile(ROOT / "docs/examples/digits.onnx", "--target", "host", "--candidates", 2)
    shutil.copy(ROOT / "docs/examples/seven.npy", tw.folder)
    script = """if True:
        import numpy as np, tilewright
        model = tilewright.tune("model.twp", budget=3)
        assert model.tuned_kernels > 0 and model(np.load("seven.npy")).argmax() == 7
        model.save("model.twp")
        stream = tilewright.load("é.twp").stream()
        for total in (3, 6):
            stream(x=np.ones((1, 3, 64), np.float32), mask=np.ones((1, total), np.int64))
        print(stream.length)
    """
    win.env |= {"PYTHONPATH": wine.spelt(win.home / "site"), "TILEWRIGHT_DEVICE": "host"}
    assert launch(win, python / "python.exe", "-c", script).split() == ["6"]
    assert "vulkan:0" in launch(win, python / "python.exe", "-m", "tilewright", "devices")

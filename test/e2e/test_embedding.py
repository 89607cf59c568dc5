"""The libraries as an application meets them: on threads, and from an installed tree."""

import subprocess

import pytest

from bootstrap.folders import ROOT
from command_line import BUILD, RUNTIME_BUILD
from reference import assert_close, onnx_runtime


def execute(tw, *command) -> str:
    words = list(map(str, command))
    result = subprocess.run(words, cwd=tw.folder, env=tw.env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


@pytest.mark.sanitized
def test_threads_buffers_and_tuning(tw, driver, g):
    """The cases are in test/unit/runtime/EmbeddingTest.cpp, which describes this model."""
    state, ids = g.input(64, 64), g.input_of(g.integers(0, 10, 64))
    mixed = g.op("MatMul", state, g.weight(64, 64))
    g.output(g.op("Tanh", g.op("Add", mixed, g.op("Gather", g.weight(10, 64), ids))))
    tw.env["TEST_PACKAGE"] = str(tw.compile(tw.save(g), "--self-check", "--candidates", 2))
    # Their own threads are beyond the sanitizers' sight.
    if RUNTIME_BUILD != BUILD:
        tw.env.pop("VK_INSTANCE_LAYERS", None)
    report = execute(tw, RUNTIME_BUILD / "bin/tilewright-test-runtime", "[package]")
    assert "in 5 test cases" in report


@pytest.mark.sanitized
@pytest.mark.drivers("pocl")
def test_c_api_falls_back(tw, driver, model):
    tw.env["TEST_PACKAGE"] = str(tw.compile(model, "--emit", "host", "--self-check"))
    tw.env["TILEWRIGHT_DEVICE"] = ""
    tw.probe("wrong", gpu=True)
    report = execute(tw, RUNTIME_BUILD / "bin/tilewright-test-runtime", "[wrong-driver]")
    assert "in 1 test case" in report


def test_installed_tree_can_be_moved(tw, cnn, model):
    def install(component):
        prefix = tw.home / "first"
        execute(tw, "cmake", "--install", BUILD, "--component", component, "--prefix", prefix)
        execute(tw, "cp", "-aT", prefix, tree)
        execute(tw, "rm", "-r", prefix)

    tree = tw.folder / "a tree"
    tw.program = tree / "bin/tilewright"
    install("Runtime")
    tw.fails("compile", model, "-o", "model.twp", mentions=["compiler"])
    install("Compiler")
    package = tw.compile(model, "--target", "host", "--candidates", 2, "--self-check")
    assert_close(tw.run(package, cnn.inputs), onnx_runtime(model, cnn.inputs))
    assert "PLAN.toml" in tw("sweep", "--help").stdout
    for program in set(tree.glob("bin/*")) - {tree / "bin/tilewright-sweep"}:
        assert str(BUILD) not in execute(tw, "readelf", "--dynamic", program)
        assert ".cache" not in execute(tw, "ldd", program).replace(str(tree), "")

    examples = tree / "share/doc/tilewright/examples"
    execute(
        tw, "cmake", "-G", "Ninja", "-S", examples, "-B", "examples", f"-DCMAKE_PREFIX_PATH={tree}"
    )
    execute(tw, "cmake", "--build", "examples")
    assert "trials" in execute(tw, "examples/tune_package", package, "mine.db", 2)
    for program in ["run_package", "run_package_static"]:
        printed = execute(tw, f"examples/{program}", package, "mine.db")
        assert "logits" in printed
        assert " 0 of " not in printed

    tree = tree.rename(tw.folder / "tree")
    (libraries,) = {path.parent for path in tree.rglob("libtilewright.so")}
    tw.env |= {"PKG_CONFIG_PATH": str(libraries / "pkgconfig"), "LD_LIBRARY_PATH": str(libraries)}
    flags = execute(tw, "pkg-config", "--cflags", "--libs", "tilewright-tune").split()
    for name in ["run_package", "tune_package"]:
        source = ROOT / f"docs/examples/{name}.c"
        execute(
            tw,
            "cc",
            "-std=c99",
            "-Wall",
            "-Wextra",
            "-Wpedantic",
            "-Werror",
            source,
            *flags,
            "-o",
            name,
        )
    assert "logits" in execute(tw, "./run_package", package)

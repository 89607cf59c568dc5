"""The same results from every driver, each in the format that it is there to test."""

import subprocess

import numpy as np
import pytest

import node_cases
from benchmark.models import STANDARD_MODELS, dims_of, locate, sample_inputs
from benchmark.packages import dim_flags
from command_line import BAD_INPUT, BUILD, assert_error
from node_cases import REFUSED_BY_VULKAN
from node_runs import Batch
from reference import assert_close, onnx_runtime

BATCH_SIZE = 60


def pytest_generate_tests(metafunc):
    if "cases" in metafunc.fixturenames:
        full = metafunc.config.getoption("--full")
        cases = node_cases.passing() if full else node_cases.sample()
        batches = node_cases.batches(cases, BATCH_SIZE)
        metafunc.parametrize("cases", batches, ids=lambda batch: f"{batch[0].name}-{len(batch)}")


@pytest.mark.parametrize("freezes", [True, pytest.param(False, marks=pytest.mark.full)])
def test_node_cases(tw, driver, cases, freezes):
    on_vulkan = driver.emit == "vulkan-spirv"
    refused = [case for case in cases if on_vulkan and REFUSED_BY_VULKAN.fullmatch(case.name)]
    for case in refused:
        assert_error(Batch(tw, [case]).compile(), BAD_INPUT, "node '", "f64", "opencl-c")
    if others := [case for case in cases if case not in refused]:
        batch = Batch(tw, others, freezes=freezes)
        compiled = batch.compile()
        assert compiled.returncode == 0, compiled.stderr
        batch.check()


@pytest.mark.drivers("lavapipe", "lavapipe-26")
def test_lavapipe_offers_what_other_tests_depend_on(tw, driver):
    """The random schedules use subgroups and matrix units only where a device has them."""
    features = tw.json("devices")[0]["features"]
    assert "subgroupArithmetic" in features
    assert ("cooperativeMatrix8x8x8" in features) == bool(driver.package)
    assert "longLoops" not in features


def test_random_schedules(tw, driver):
    program = [BUILD / "bin/tilewright-test-compiler", "[.driver]"]
    result = subprocess.run(program, env=tw.env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "assertions in 1 test case" in result.stdout


def test_tuned_package_and_database(tw, driver, cnn, model):
    tw("tune", model, "--db", "tuning.db", "--budget", "4s", "-o", "tuned.twp")
    expected = onnx_runtime(model, cnn.inputs)
    assert_close(tw.run(tw.folder / "tuned.twp", cnn.inputs, "--db", "none"), expected)
    portable = tw.compile(model)
    assert_close(tw.run(portable, cnn.inputs, "--db", "tuning.db"), expected)
    report = tw.bench(portable, "--db", "tuning.db", "--profile")
    assert report["tuned_kernels"] > 0
    assert min(step["ms"] for step in report["profile"]) > 0


@pytest.mark.drivers("vulkan-spirv", "opencl-spirv", "host")
def test_functions_over_their_domains(tw, driver, g):
    sizes = np.append(np.geomspace(1e-6, 1e4, 400), np.geomspace(2e4, 3e38, 120))
    x = np.float32([*sizes, *-sizes, 0, 1, -1, 1e30, np.inf, -np.inf, np.nan])
    names = {"Asin": "arcsin", "Acos": "arccos", "Atan": "arctan", "Log": "log", "Sqrt": "sqrt"}
    names |= {"Sinh": "sinh", "Cosh": "cosh", "Asinh": "arcsinh", "Acosh": "arccosh"}
    names |= {"Atanh": "arctanh", "Sin": "sin", "Cos": "cos", "Exp": "exp", "Tanh": "tanh"}
    source = g.input_of(x)
    g.output(*(g.op(name, source, name=name) for name in names))
    exponents = np.float32([[0], [2], [3], [-1], [0.5], [-2.5], [65], [np.inf]])
    g.output(g.op("Pow", source, g.input_of(exponents), name="Pow"))
    g.output(g.op("Mod", source, g.input_of(exponents), fmod=1, name="Mod"))
    found = tw.run(tw.compile(tw.save(g), "--target", 0), g.inputs)
    with np.errstate(all="ignore"):
        wide = x.astype(np.float64)
        expected = {name: getattr(np, function)(wide) for name, function in names.items()}
        expected |= {"Pow": wide**exponents, "Mod": np.fmod(wide, exponents)}
        expected = {name: np.float32(values) for name, values in expected.items()}
    for name in ["Sin", "Cos"]:
        np.testing.assert_allclose(found.pop(name), expected[name], atol=3e-7, err_msg=name)
    for name, values in found.items():
        np.testing.assert_allclose(values, expected[name], rtol=2e-5, atol=1e-37, err_msg=name)


@pytest.mark.drivers("vulkan-spirv", "opencl-spirv", "host")
@pytest.mark.parametrize("kind", [np.int8, np.uint16, np.int64, np.uint64])
def test_integers_at_their_limits(tw, driver, g, kind):
    limits = np.iinfo(kind)
    edges = [limits.min + 1, limits.max, limits.max // 3, limits.min // 5 + 7, 1, 3, 100]
    column, row = np.array(edges, kind)[:, None], np.array(edges, kind)
    x, y = g.input_of(column), g.input_of(row)
    quotient = np.array(
        [[abs(a) // abs(b) * (-1) ** (a * b < 0) for b in edges] for a in edges], kind
    )
    expected = {"Add": column + row, "Sub": column - row, "Mul": column * row, "Div": quotient}
    expected |= {"Mod": column % row, "Max": np.maximum(column, row), "Less": column < row}
    g.output(*(g.op(name, x, y, name=name) for name in expected))
    g.output(g.op("Cast", x, to=1, name="Cast"))
    assert_close(tw.run(tw.compile(tw.save(g)), g.inputs), expected | {"Cast": np.float32(column)})


@pytest.mark.drivers("vulkan-spirv")
def test_pairs_of_words_shift_and_convert(tw, driver, g):
    bits, amounts = g.integers(0, 1 << 64, 64, dtype=np.uint64), np.arange(64, dtype=np.uint64)
    floats = np.float32(np.abs(g.random(64)).clip(max=1.9) * 2.0 ** (np.arange(64) - 2))
    signed = floats * np.float32([1, -1] * 32)
    integers = bits.astype(np.int64) >> amounts.astype(np.int64)
    x, by = g.input_of(bits), g.input_of(amounts)
    g.output(*(g.op("BitShift", x, by, direction=way, name=way) for way in ["LEFT", "RIGHT"]))
    g.output(g.op("Cast", g.input_of(floats * 2), to=13, name="unsigned"))
    g.output(g.op("Cast", g.input_of(signed), to=7, name="signed"))
    g.output(g.op("Cast", g.input_of(integers), to=1, name="float"))
    found = tw.run(tw.compile(tw.save(g)), g.inputs)
    np.testing.assert_allclose(found.pop("float"), np.float32(integers), rtol=1.2e-7)
    expected = {"LEFT": bits << amounts, "RIGHT": bits >> amounts}
    assert_close(found, expected | {"unsigned": np.uint64(floats * 2), "signed": np.int64(signed)})


def test_every_half_converts_exactly(tw, driver, g):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    wide = halves.astype(np.float32)
    with np.errstate(all="ignore"):
        ties = (wide[:-1] + wide[1:]) / 2
        floats = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [65520]])
        floats = floats.astype(np.float32)
        expected = {"wide": wide, "narrow": floats.astype(np.float16)}
    g.output(g.op("Cast", g.input_of(halves), to=1, name="wide"))
    g.output(g.op("Cast", g.input_of(floats), to=10, name="narrow"))
    found = tw.run(tw.compile(tw.save(g)), g.inputs)
    for name, wanted in expected.items():
        np.testing.assert_array_equal(found[name], wanted, err_msg=name)


@pytest.mark.drivers("vulkan-spirv")
def test_large_tensor_is_staged_whole(tw, driver, g):
    """Its copy is shared among threads, in pieces that do not divide it."""
    g.output(g.op("Neg", g.input(1_000_003)))
    tw.check(g)


@pytest.mark.full
@pytest.mark.parametrize("name", STANDARD_MODELS)
def test_benchmark_model(tw, driver, name):
    model = locate(name)
    inputs = sample_inputs(model)
    found = tw.run(tw.compile(model, *dim_flags(dims_of(name))), inputs)
    assert_close(found, onnx_runtime(model, inputs))


@pytest.mark.full
def test_minilm_at_random_sizes(tw, driver):
    model = locate("minilm")
    package = tw.compile(model)
    random = np.random.default_rng(0)
    for length in [1, 2, 7, 31, 127, 257, *random.integers(1, 100, 14)]:
        shape = random.integers(1, 4), length
        inputs = {
            "input_ids": random.integers(0, 30000, shape),
            "attention_mask": np.int64(
                np.arange(length) <= random.integers(0, length, (shape[0], 1))
            ),
            "token_type_ids": random.integers(0, 2, shape),
        }
        assert_close(tw.run(package, inputs), onnx_runtime(model, inputs))

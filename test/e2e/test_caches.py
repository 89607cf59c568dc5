"""Models with state as the command sees them, and attentions that decode or are masked."""

import numpy as np
import pytest

from command_line import BAD_USAGE
from graphs import Graph
from quantized_graphs import decoder
from reference import assert_close, onnx_runtime

STATE = ["--state", "present.*=past.*"]


@pytest.fixture
def on_host(tw):
    tw.env["TILEWRIGHT_DEVICE"] = "host"
    tw.target = ["--target", "host"]


def test_a_plain_run_takes_and_gives_whole_caches(tw, driver):
    g = decoder()
    model = g.unchecked_model()
    package = tw.compile(tw.save(model), *STATE)
    for steps in (3, 1):
        inputs = g.inputs | {
            "x": g.inputs["x"][:, :steps],
            "mask": g.inputs["mask"][:, -5 - steps :],
        }
        assert_close(tw.run(package, inputs), onnx_runtime(model, inputs))


@pytest.mark.parametrize("grouped", [False, True])
def test_no_kernel_copies_a_cache(tw, on_host, grouped):
    model = tw.save(decoder(grouped).unchecked_model())
    facts = tw.json("inspect", tw.compile(model, *STATE, "--typical", "past=777", "--self-check"))
    assert len(facts["programs"]) == 2
    whole = [k["summary"] for k in facts["kernels"] if k["summary"].count("~77")]
    assert whole
    assert all(summary.startswith("attend") or "x16" not in summary for summary in whole), whole


@pytest.mark.parametrize(
    ("flag", "mentions"),
    [
        ("future.*=past.*", ["'future.*'", "present.key"]),
        ("present.*=old.*", ["'present.key'", "'old.key'"]),
        ("present.key=mask", ["'present.key'", "'mask'", "i64"]),
    ],
)
def test_a_tie_that_does_not_suit(tw, on_host, flag, mentions):
    model = tw.save(decoder().unchecked_model())
    tw.fails("compile", model, "-o", "m.twp", "--state", flag, mentions=mentions)


def test_a_tie_that_is_misspelt_or_repeated(tw, on_host):
    command = ["compile", tw.save(decoder().unchecked_model()), "-o", "m.twp"]
    for flag in ("present.key", "present.*=past.key", "=past.key", "*.*=*.*"):
        tw.fails(*command, "--state", flag, status=BAD_USAGE, mentions=["OUT=IN"])
    tw.fails(*command, *STATE, "--state", "present.key=past.value", mentions=["twice"])


def attention(g: Graph, queries: int, keys: int, hidden: np.ndarray, is_added: bool) -> str:
    q = g.input(2, queries, 32)
    k, v = (g.input(2, keys, 32, declared=[2, f"keys{keys}", 32]) for _ in range(2))
    scores = g.op("MatMul", q, g.op("Transpose", k, perm=[0, 2, 1]))
    shape = [queries, f"keys{keys}"]
    if is_added:
        bias = np.where(hidden, -np.inf, g.random(queries, keys)).astype(np.float32)
        scores = g.op("Add", scores, g.input_of(bias, declared=shape))
    else:
        lowest = g.constant(-np.inf, np.float32)
        scores = g.op("Where", g.input_of(hidden, declared=shape), lowest, scores)
    return g.op("MatMul", g.op("Softmax", scores), v)


@pytest.mark.drivers("host", "pocl")
@pytest.mark.parametrize("queries", [1, 3, 70])
def test_whole_blocks_of_keys_may_be_masked(tw, driver, g, queries):
    tw.target = ["--target", "host" if driver.emit == "host" else "opencl:0"]
    for is_added in (False, True):
        hidden = np.zeros((queries, 333), bool)
        hidden[:, :140] = hidden[:, 200:] = True
        # Only one row sees these, in blocks that are otherwise hidden.
        hidden[-1, 77] = hidden[0, 332] = False
        g.output(attention(g, queries, 333, hidden, is_added))
    facts = tw.json("inspect", tw.check(g))
    schedules = [kernel["schedule"] for kernel in facts["targets"][0]["kernels"]]
    assert any(schedule.startswith("split_attention") for schedule in schedules) == (queries < 9)

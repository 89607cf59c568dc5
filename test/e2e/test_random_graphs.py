"""Random graphs, against ONNX's reference evaluator. Every run draws the same ones."""

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings

from command_line import BAD_INPUT, TARGETS, assert_error
from random_graphs import cases
from reference import TOLERANCE, assert_within_own_terms, onnx_evaluator, onnx_runtime

OUTPUTS = 5
OTHER_SIZES = [1, 2, 3, 7, 13, 32, 37]


def drawing(examples: int, salt: int):
    """Shrinking would build hundreds of programs, and a failure names its output anyway."""
    options = settings(
        max_examples=examples,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    return lambda check: seed(examples + salt)(options(check))


def assert_agrees(found: dict, expected: dict) -> None:
    for name, wanted in expected.items():
        # Operands are near one in size, even where their differences cancel.
        bound = TOLERANCE * np.abs(wanted).max(initial=1)
        np.testing.assert_allclose(
            found[name], np.float32(wanted), rtol=0, atol=bound, err_msg=name, strict=True
        )
        assert_within_own_terms(found, expected, name)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("examples", [3, pytest.param(40, marks=pytest.mark.full)])
def test_matches_the_evaluator(tw, target, examples):
    @drawing(examples, TARGETS.index(target))
    @given(cases(OUTPUTS))
    def check(case):
        package = tw.compile(tw.save(case.model), "--target", target)
        assert_agrees(tw.run(package, case.inputs), case.expected)

    check()


def run_under_oclgrind(tw, package, inputs):
    log = tw.home / "oclgrind.log"
    tw.wrapper = ["oclgrind", "--data-races", "--check-api", "--log", log]
    flags = ["--device", "oclgrind", "--no-fallback", "-o", "outputs.npz"]
    result = tw.attempt("run", package, "--inputs", tw.save_inputs(inputs), *flags)
    tw.wrapper = []
    assert result.returncode != 0 or log.read_text() == ""
    return result


def answer_of_both(model, inputs) -> dict | None:
    """The evaluator's, unless either reference refuses. It lets some wrong shapes pass."""
    try:
        onnx_runtime(model, inputs)
        return onnx_evaluator(model, inputs)
    except Exception:  # ONNX Runtime's errors share no narrower type.
        return None


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("examples", [12, pytest.param(150, marks=pytest.mark.full)])
def test_open_dimensions_match_the_evaluator_under_oclgrind(tw, target, examples):
    """Wrong shapes must be refused, or at least stay within their memory."""
    answered = []

    @drawing(examples, TARGETS.index(target))
    @given(cases(1))
    def check(case):
        random = np.random.default_rng(len(answered))
        shapes = [x.shape for x in case.inputs.values() if x.dtype == np.float32]
        extents = sorted({n for shape in shapes for n in shape})
        opened = [n for n in extents if random.integers(4) > 0] or extents
        model = case.with_open_dimensions(set(opened))
        typical = [f"--typical=n{n}={n}" for n in opened]
        package = tw.compile(tw.save(model), "--target", target, *typical)
        changes = [(n, int(random.choice(OTHER_SIZES))) for n in opened]
        for inputs in [case.inputs, *(case.resized(*change) for change in changes)]:
            expected = answer_of_both(model, inputs)
            result = run_under_oclgrind(tw, package, inputs)
            if expected is not None and all(x.size for x in expected.values()):
                assert result.returncode == 0, result.stderr
                assert_agrees(tw.outputs(), expected)
                answered.append(inputs is not case.inputs)
            elif result.returncode != 0:
                assert_error(result, BAD_INPUT, "input '")

    check()
    assert sum(answered) >= examples / 2

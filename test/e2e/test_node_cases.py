"""ONNX's own operator tests, through the command line.

Each must match, unless node_cases.py gives a reason. To rewrite the tables in docs/operators.md,
run operator_page.py.
"""

import pytest

import node_cases
import operator_page
from command_line import BAD_INPUT, assert_error
from node_runs import Batch, assert_conforms
from reference import onnx_runtime

BATCH_SIZE = 60


def pytest_generate_tests(metafunc):
    if "cases" in metafunc.fixturenames:
        full = metafunc.config.getoption("--full")
        cases = node_cases.passing() if full else node_cases.sample()
        if metafunc.function is test_cases_with_constants:
            cases = node_cases.driven_by_inputs(cases)
        batches = node_cases.batches(cases, BATCH_SIZE)
        metafunc.parametrize("cases", batches, ids=lambda batch: f"{batch[0].name}-{len(batch)}")
    if "case" in metafunc.fixturenames:
        refused = [
            case
            for case in node_cases.all_cases()
            if not case.has_plain_tensors() or (case.excuse or "").startswith("refused")
        ]
        metafunc.parametrize("case", refused, ids=lambda case: case.name)


def check(batch: Batch) -> None:
    compiled = batch.compile()
    assert compiled.returncode == 0, compiled.stderr
    batch.check()


def test_cases_as_they_are(tw, cases):
    tw.env["TILEWRIGHT_DEVICE"] = "host"
    tw.target = ["--target", "host"]
    check(Batch(tw, cases, freezes=False))


def test_cases_with_constants(tw, cases):
    check(Batch(tw, cases))


@pytest.mark.full
def test_refused_case(tw, case):
    assert "internal" not in assert_error(Batch(tw, [case]).compile(), BAD_INPUT, "model.onnx")
    assert not (tw.folder / "model.twp").exists()


@pytest.mark.parametrize("name", node_cases.DISPUTED)
def test_disputed_case_follows_onnx_runtime(tw, name):
    case = node_cases.Case(name)
    batch = Batch(tw, [case])
    assert batch.compile().returncode == 0
    (found,) = batch.run().values()
    (wanted,) = onnx_runtime(case.model, case.arrays("input")).values()
    assert_conforms(found, wanted, name)


def test_few_cases_are_excused():
    excused = [case for case in node_cases.all_cases() if case.excuse]
    assert {case.excuse for case in excused} == set(node_cases.EXCUSES.values())
    assert len(excused) <= 25


def test_operator_page_is_current():
    assert operator_page.PATH.read_text() == operator_page.text()

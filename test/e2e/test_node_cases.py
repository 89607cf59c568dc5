"""ONNX's own operator tests, through the command line.

A case listed in node_tests_passing.txt must match, and any other must match or be refused with a
clear error. To add those that have begun to match, and to rewrite the tables in docs/operators.md,
run `pytest --full --record-passing -k test_unlisted_case`.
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
        batches = node_cases.batches(cases, BATCH_SIZE)
        metafunc.parametrize("cases", batches, ids=lambda batch: f"{batch[0].name}-{len(batch)}")
    if "case" in metafunc.fixturenames:
        listed = {*node_cases.passing(), *map(node_cases.Case, node_cases.DISPUTED)}
        unlisted = sorted(set(node_cases.all_cases()) - listed)
        metafunc.parametrize("case", unlisted, ids=lambda case: case.name)


def test_listed_cases(tw, cases):
    batch = Batch(tw, cases)
    compiled = batch.compile()
    assert compiled.returncode == 0, compiled.stderr
    batch.check()


@pytest.mark.full
def test_unlisted_case(tw, case, record_property):
    batch = Batch(tw, [case])
    compiled = batch.compile()
    if compiled.returncode == 0:
        batch.check()
        record_property("passing_node_case", case.name)
    else:
        assert "internal" not in assert_error(compiled, BAD_INPUT, "model.onnx")
        assert not (tw.folder / "model.twp").exists()


@pytest.mark.parametrize("name", node_cases.DISPUTED)
def test_disputed_case_follows_onnx_runtime(tw, name):
    case = node_cases.Case(name)
    batch = Batch(tw, [case])
    assert batch.compile().returncode == 0
    (found,) = batch.run().values()
    (wanted,) = onnx_runtime(case.model, case.arrays("input")).values()
    assert_conforms(found, wanted, name)


def test_every_listed_case_exists():
    assert [case.name for case in node_cases.passing()] == node_cases.PASSING.read_text().split()


def test_operator_page_is_current():
    assert operator_page.PATH.read_text() == operator_page.text()

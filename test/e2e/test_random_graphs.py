"""Random graphs, against ONNX's reference evaluator. Every run draws the same ones."""

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings

from command_line import TARGETS
from random_graphs import cases
from reference import TOLERANCE, assert_within_own_terms

OUTPUTS = 5


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("examples", [3, pytest.param(40, marks=pytest.mark.full)])
def test_matches_the_evaluator(tw, target, examples):
    # Shrinking would build hundreds of programs, and a failure names its output anyway.
    @seed(examples + TARGETS.index(target))
    @settings(
        max_examples=examples,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(cases(OUTPUTS))
    def check(case):
        found = tw.run(tw.compile(tw.save(case.model), "--target", target), case.inputs)
        for name, wanted in case.expected.items():
            # Operands are near one in size, even where their differences cancel.
            bound = TOLERANCE * np.abs(wanted).max(initial=1)
            np.testing.assert_allclose(
                found[name], np.float32(wanted), rtol=0, atol=bound, err_msg=name, strict=True
            )
            assert_within_own_terms(found, case.expected, name)

    check()

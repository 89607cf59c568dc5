"""Random operators: their distributions, and what a seed promises."""

import numpy as np
import pytest

from graphs import parse_model

DRAWS = """
    main (float[n] x) => (float[n] even, float[n] again, float[n] bell, float[n] coin,
                          float[n] kept, int32[1,20000] classes)
    <float ratio = {0.25}, bool training = {1}, float[1,4] scores = {0, -inf, 1.0986123, -200}> {
        even = RandomUniformLike <low = 2.0, high = 4.0> (x)
        again = RandomUniformLike <low = 2.0, high = 4.0> (x)
        bell = RandomNormalLike <mean = 1.0, scale = 3.0> (x)
        coin = Bernoulli (x)
        kept = Dropout (x, ratio, training)
        classes = Multinomial <sample_size = 20000> (scores)
    }"""
X = {"x": np.full(20000, 0.3, np.float32)}


@pytest.fixture
def draws(tw):
    return tw.compile(tw.save(parse_model(DRAWS)), "--target", "host", "--target", "generic-gpu")


def test_distributions(tw, draws):
    found = tw.run(draws, X, "--seed", 1, "--device", "host")
    assert 2 <= found["even"].min() < found["even"].max() <= 4
    moments = {"even": (3, 3**-0.5), "bell": (1, 3), "coin": (0.3, 0.21**0.5)}
    for name, (mean, deviation) in moments.items():
        assert found[name].mean() == pytest.approx(mean, abs=0.03 * deviation)
        assert found[name].std() == pytest.approx(deviation, rel=0.03)
    assert np.mean(np.abs(found["bell"] - 1) < 3) == pytest.approx(0.683, abs=0.015)
    for other in (found["again"], np.roll(found["even"], 1)):
        assert abs(np.corrcoef(found["even"], other)[0, 1]) < 0.03
    assert np.unique(found["kept"]) == pytest.approx([0, 0.4])
    assert np.mean(found["kept"] == 0) == pytest.approx(0.25, abs=0.015)
    assert set(found["classes"].ravel()) == {0, 2}
    assert np.mean(found["classes"] == 2) == pytest.approx(0.75, abs=0.015)


def test_only_a_seed_repeats(tw, draws):
    seeds = [["--seed", 7], ["--seed", 7], ["--seed", 8], [], []]
    streams = [tw.run(draws, X, "--device", "host", *flags)["even"].tobytes() for flags in seeds]
    assert streams[0] == streams[1]
    assert len(set(streams)) == 4


def test_seed_of_a_node_repeats_and_each_iteration_draws_anew(tw):
    text = """
        main (int64 n) => (float[?,5] y) {
            y = Loop (n, "") <body = b (int64 i, bool c) => (bool d, float[5] r) {
                d = Identity (c)
                r = RandomUniform <shape = [5], seed = 3.0> ()
            }>
        }"""
    package = tw.compile(tw.save(parse_model(text)))
    first, second = (tw.run(package, {"n": np.array(40)})["y"] for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert len(np.unique(first)) == 200


def test_same_stream_on_every_device(tw, driver):
    package = tw.compile(tw.save(parse_model(DRAWS)), "--target", "host")
    ours = tw.run(package, X, "--seed", 5)
    hosts = tw.run(package, X, "--seed", 5, "--device", "host")
    for name in ("even", "coin"):
        np.testing.assert_array_equal(ours[name], hosts[name])
    np.testing.assert_allclose(ours["bell"], hosts["bell"], atol=0.01)

"""Whole networks as they are exported, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

from benchmark.models import (
    CLASSIFIERS,
    KNOWN_MODELS,
    dims_of,
    is_quantized,
    locate,
    sample_inputs,
)
from benchmark.packages import dim_flags
from bootstrap.folders import ROOT
from reference import TOLERANCE, assert_close, load_in_onnx_runtime, onnx_runtime

EXAMPLES = ROOT / "docs/examples"


def test_example_reads_its_digit(tw):
    inputs = {"pixels": np.load(EXAMPLES / "seven.npy")}
    outputs = tw.run(tw.compile(EXAMPLES / "digits.onnx"), inputs)
    assert_close(outputs, onnx_runtime(EXAMPLES / "digits.onnx", inputs))
    assert outputs["probabilities"].argmax() == 7


@pytest.mark.full
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_matches_untuned_and_tuned(tw, g, name):
    model = locate(name)
    (pixels,) = onnx.load(model, load_external_data=False).graph.input
    shape = [dim.dim_value for dim in pixels.type.tensor_type.shape.dim]
    inputs = {"pixels": g.random(*shape)}
    expected = onnx_runtime(model, inputs)

    # Agreement would prove little if the outputs hardly depended on the input.
    other = onnx_runtime(model, {"pixels": g.random(*shape)})["logits"]
    assert np.abs(other - expected["logits"]).max() > 100 * TOLERANCE * np.abs(other).max()

    assert_close(tw.run(tw.compile(model, "--db", "none"), inputs, "--db", "none"), expected)
    tw("tune", model, "--db", "tuning.db", "--budget", "45s", "-o", "tuned.twp")
    assert_close(tw.run(tw.folder / "tuned.twp", inputs, "--db", "none"), expected)


@pytest.mark.full
@pytest.mark.parametrize(
    "name", [name for name in KNOWN_MODELS if name not in {*CLASSIFIERS, "minilm-int8"}]
)
def test_matches_on_its_sample(tw, name):
    model = locate(name)
    inputs = sample_inputs(model)
    expected = onnx_runtime(model, inputs)
    found = tw.run(tw.compile(model, *dim_flags(dims_of(name))), inputs)
    if is_quantized(name):
        ours, theirs = found["logits"].ravel(), expected["logits"].ravel()
        assert ours @ theirs >= 0.999 * np.linalg.norm(ours) * np.linalg.norm(theirs) > 0
        assert ours.argmax() == theirs.argmax()
    else:
        assert_close(found, expected)


@pytest.mark.full
@pytest.mark.parametrize("name", ["resnet50", "mobilenetv2", "minilm"])
def test_int8_is_as_near_to_f32_as_in_onnx_runtime(tw, name):
    """Two engines round alike only until their first difference, so both are held to the model that
    was quantised. The inputs are the sample, rolled."""
    tw.env["TILEWRIGHT_DEVICE"] = "host"
    model = locate(f"{name}-int8")
    package = tw.compile(model, "--target", "host")
    rival, exact = load_in_onnx_runtime(model), load_in_onnx_runtime(locate(name))
    errors = np.zeros(2)
    for shift in range(128):
        inputs = {key: np.roll(x, shift, -1) for key, x in sample_inputs(model).items()}
        ((output, truth),) = exact(inputs).items()
        errors += [
            np.sum((y[output] - truth) ** 2) for y in (tw.run(package, inputs), rival(inputs))
        ]
    ratio = np.sqrt(errors[0] / errors[1])
    print(f"{name}: distance from f32, over ONNX Runtime's: {ratio:.4f}")
    assert ratio <= 1.01


def test_minilm_takes_padded_batches_of_any_size(tw):
    """Pretrained, and as the hub has it."""
    tw.env["TILEWRIGHT_DEVICE"] = "host"
    model = locate("minilm")
    package = tw.compile(model)
    for lengths in [[1], [41, 3, 17], [128, 127]]:
        mask = np.arange(max(lengths)) < np.array(lengths)[:, None]
        inputs = {name: x[:, : max(lengths)] * mask for name, x in sample_inputs(model).items()}
        assert_close(tw.run(package, inputs), onnx_runtime(model, inputs))


@pytest.mark.full
def test_resnet50_takes_few_launches(tw):
    assert tw.bench(tw.compile(locate("resnet50")))["launches"] <= 60


@pytest.mark.full
def test_minilm_takes_nine_launches_a_layer(tw):
    package = tw.compile(locate("minilm"), *dim_flags(dims_of("minilm")))
    layers, embedding = 6, 2
    assert tw.json("inspect", package)["launches"] <= 9 * layers + embedding

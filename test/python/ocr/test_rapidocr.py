"""RapidOCR's own pipeline and models, with Tilewright's session class in place of its own."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import rapidocr_onnxruntime
from PIL import Image, ImageDraw, ImageFont
from rapidocr_onnxruntime.utils import infer_engine

import tilewright

MODELS = Path(rapidocr_onnxruntime.__file__).with_name("models")
LINES = ["The lamp is lit at dusk", "Wind from the west, 14 knots", "Pressure 1013 and falling"]
PRIMES = [37, 53, 97, 131, 211, 331]


def page(width: int, height: int) -> np.ndarray:
    image = Image.new("RGB", (width, height), "white")
    for number, line in enumerate(LINES):
        font = ImageFont.load_default(size=34)
        ImageDraw.Draw(image).text((30, 40 + 90 * number), line, "black", font)
    return np.asarray(image)


def test_reads_the_same_text(monkeypatch):
    pages = [page(640, 360), page(811, 533)]
    theirs = rapidocr_onnxruntime.RapidOCR()
    monkeypatch.setattr(infer_engine, "InferenceSession", tilewright.InferenceSession)
    ours = rapidocr_onnxruntime.RapidOCR()
    assert isinstance(ours.text_det.infer.session, tilewright.InferenceSession)
    for image in pages:
        expected = [text for _, text, _ in theirs(image)[0]]
        assert len(expected) == len(LINES)
        assert [text for _, text, _ in ours(image)[0]] == expected


def detector_shapes(random):
    yield 1, 3, 32, 32
    for _ in range(19):
        yield random.integers(1, 3), 3, *(32 * random.integers(1, 8, 2))


def recogniser_shapes(random):
    for width in [*PRIMES, *random.integers(8, 400, 14)]:
        yield random.integers(1, 4), 3, 48, width


@pytest.mark.parametrize("device", ["host", "opencl:0", "vulkan:0"])
@pytest.mark.parametrize(("name", "shapes"), [("det", detector_shapes), ("rec", recogniser_shapes)])
def test_one_package_takes_any_size(device, name, shapes):
    path = MODELS / f"ch_PP-OCRv4_{name}_infer.onnx"
    model = tilewright.load(tilewright.compile(path, device=device), device, fallback=False)
    reference = onnxruntime.InferenceSession(path)
    random = np.random.default_rng(0)
    for shape in shapes(random):
        # Text, as the detector finds nothing in noise.
        pixels = page(shape[3], shape[2] + 40)[40:].transpose(2, 0, 1) / 127.5 - 1
        x = np.float32(pixels + random.normal(0, 0.1, shape))
        (expected,) = reference.run(None, {"x": x})
        np.testing.assert_allclose(model.run({"x": x})[0], expected, rtol=0, atol=1e-4, strict=True)

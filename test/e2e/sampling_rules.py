"""What ONNX's text says of the sampling cases on which no two implementations agree."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from sampling_cases import Case

HALF = Fraction(1, 2)
ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda x: math.ceil(x - HALF),
    "round_prefer_ceil": lambda x: math.floor(x + HALF),
}


def with_stated_pads(case: Case) -> Case:
    given = dict(case.attributes)
    mode = given.pop("auto_pad")
    window = given["kernel_shape"], given["strides"], given["dilations"]
    totals = [
        0 if mode == "VALID" else max((size - 1) // step * step + (taps - 1) * gap + 1 - size, 0)
        for size, taps, step, gap in zip(case.arrays[0].shape[2:], *window, strict=True)
    ]
    less, more = [n // 2 for n in totals], [n - n // 2 for n in totals]
    pads = less + more if mode == "SAME_UPPER" else more + less
    return replace(case, attributes=given | {"pads": pads, "ceil_mode": 0})


def plainer(case: Case) -> Case | None:
    """A case with the same answer, in which there is less to get wrong."""
    given = case.attributes
    if "auto_pad" in given:
        return with_stated_pads(case)
    # Reflections repeat, and fmod is exact.
    if given.get("padding_mode") == "reflection" and np.abs(case.arrays[1]).max() >= 4:
        return replace(case, arrays=[case.arrays[0], np.fmod(case.arrays[1], 4)])
    # Only shrinking is antialiased. ONNX Runtime does not crop an axis that it need not filter.
    crops = given.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    if given.get("antialias") and case.scales and min(case.scales) > (1 if crops else 1.1):
        return replace(case, attributes=given | {"antialias": 0})
    # A line's one tap inside has all the weight anyway.
    if given.get("exclude_outside") and given["mode"] == "linear" and not given["antialias"]:
        return replace(case, attributes=given | {"exclude_outside": 0})
    # These two ask only for the output's size.
    spans = given.get("coordinate_transformation_mode") in ("align_corners", "tf_crop_and_resize")
    if spans and case.scales and not given.get("antialias"):
        x, roi, scales = case.arrays
        sizes = np.int64(np.float32(x.shape) * scales)
        return replace(case, arrays=[x, roi, None, sizes], scales=None)
    return None


def source_of(mode: str, at: int, size: int, count: int, scale: Fraction, roi) -> Fraction:
    along = Fraction(at, count - 1) if count > 1 else None
    if mode == "tf_crop_and_resize":
        start, end = (Fraction(float(edge)) for edge in roi)
        return (start + (HALF if along is None else along) * (end - start)) * (size - 1)
    if mode == "align_corners":
        return (along or Fraction(0)) * (size - 1)
    if mode == "asymmetric":
        return at / scale
    if mode == "pytorch_half_pixel" and count == 1:
        return Fraction(0)
    shift = (size - count / scale) / 2 if mode == "half_pixel_symmetric" else 0
    return shift + (at + HALF) / scale - HALF


def nearest_exactly(case: Case) -> np.ndarray:
    """A source that lies on a pixel's edge falls to either side of it in floats."""
    x, roi = case.arrays[:2]
    mode = case.attributes["coordinate_transformation_mode"]
    pick = ROUNDINGS[case.attributes["nearest_mode"]]
    if roi is None and case.scales and (np.int64(x.shape * case.arrays[2]) == x.shape).all():
        return x
    for axis in [2, 3]:
        size = x.shape[axis]
        if case.scales:
            scale = Fraction(case.scales[axis - 2]).limit_denominator(1000)
        else:
            scale = Fraction(int(case.arrays[3][axis]), size)
        count = math.floor(size * scale)
        if case.scales and mode == "half_pixel_symmetric":
            scale = Fraction(float(case.arrays[2][axis]))
        region = None if roi is None else roi[axis::4]
        sources = [source_of(mode, at, size, count, scale, region) for at in range(count)]
        x = x.take([pick(source) for source in sources], axis, mode="clip")
        if roi is not None:
            outside = [not 0 <= source <= size - 1 for source in sources]
            np.moveaxis(x, axis, 0)[outside] = 0
    return x

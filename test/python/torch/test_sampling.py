"""Resize, GridSample, RoiAlign and the pools, against PyTorch and ONNX Runtime.

Where those two agree they are right. Otherwise ONNX's own evaluator has the casting vote. If all
three differ, the case is put to them in a plainer form, or worked out in exact fractions. Where
there is neither, any of them will do.
"""

import warnings

import numpy as np
import pytest
import torch
import torch.nn.functional as functional
import torchvision

import tilewright
from graphs import Graph
from reference import onnx_evaluator, onnx_runtime
from sampling_cases import Case, all_cases
from sampling_rules import nearest_exactly, plainer

BATCH = 80


def torch_resize(case: Case, x, roi=None, scales=None, sizes=None):
    given = case.attributes
    coordinates, mode = given["coordinate_transformation_mode"], given["mode"]
    target = {"scale_factor": case.scales} if sizes is None else {"size": sizes[2:].tolist()}
    if mode == "nearest":
        modes = {("asymmetric", "floor"): "nearest"}
        modes["half_pixel", "round_prefer_ceil"] = "nearest-exact"
        return functional.interpolate(x, **target, mode=modes[coordinates, given["nearest_mode"]])
    aligned = {"half_pixel": False, "align_corners": True}[coordinates]
    antialias = given.get("antialias", 0)
    if antialias != given.get("exclude_outside", 0):
        raise KeyError(mode)
    options = {"mode": f"bi{mode}", "align_corners": aligned, "antialias": bool(antialias)}
    return functional.interpolate(x, **target, **options)


def torch_grid_sample(case: Case, x, grid):
    mode, padding, aligned = case.attributes.values()
    mode = mode if mode == "nearest" else f"bi{mode}"
    return functional.grid_sample(x, grid, mode, padding, bool(aligned))


def torch_roi_align(case: Case, x, boxes, images):
    given = case.attributes
    align = {"avg": torchvision.ops.roi_align}[given["mode"]]
    size = given["output_height"], given["output_width"]
    aligned = given["coordinate_transformation_mode"] == "half_pixel"
    rois = torch.cat([images[:, None].float(), boxes], 1)
    return align(x, rois, size, given["spatial_scale"], given["sampling_ratio"], aligned)


def torch_pool(case: Case, x):
    given = case.attributes
    padding = {(0,) * 4: 0, (1,) * 4: 1}[tuple(given["pads"])]
    window = given["kernel_shape"], given["strides"], padding
    if case.operator == "MaxPool":
        return functional.max_pool2d(x, *window, given["dilations"], bool(given["ceil_mode"]))
    pool = {("AveragePool", 1): functional.avg_pool2d}[case.operator, given["dilations"][0]]
    return pool(x, *window, bool(given["ceil_mode"]), bool(given["count_include_pad"]))


def in_torch(case: Case) -> list[np.ndarray] | None:
    """The first result, unless PyTorch has no such mode."""
    functions = {"Resize": torch_resize, "GridSample": torch_grid_sample}
    function = (functions | {"RoiAlign": torch_roi_align}).get(case.operator, torch_pool)
    arrays = [None if array is None else torch.from_numpy(array) for array in case.arrays]
    try:
        return [function(case, *arrays).numpy()]
    except KeyError:
        return None


def in_onnx(case: Case, run) -> list[np.ndarray] | None:
    g = Graph(opset=22)
    case.add_to(g)
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(run(g.unchecked_model(), g.inputs).values())
    except Exception:  # Each refuses some modes, in ways of its own.
        return None


def agree(first, second) -> bool:
    return (
        first is not None
        and second is not None
        and all(
            a.shape == b.shape and np.allclose(a, b, rtol=0, atol=2e-4, equal_nan=True)
            for a, b in zip(first, second, strict=False)
        )
    )


def right_answers(case: Case) -> list:
    pytorch, runtime = in_torch(case), in_onnx(case, onnx_runtime)
    if agree(pytorch, runtime):
        return [runtime]
    # This is the mode that PyTorch exports, and its users expect its pick, where it makes one.
    if pytorch and case.attributes.get("nearest_mode") == "floor":
        resized = np.not_equal(pytorch[0].shape, case.arrays[0].shape)
        if resized[2:].all():
            return [pytorch]
    spec = in_onnx(case, onnx_evaluator)
    if agree(spec, pytorch) or agree(spec, runtime):
        return [spec]
    if plain := plainer(case):
        return right_answers(plain)
    if "nearest_mode" in case.attributes:
        return [[nearest_exactly(case)]]
    return [answer for answer in (pytorch, runtime, spec) if answer]


def check(cases: list[Case]) -> None:
    g = Graph(opset=22)
    names = [case.add_to(g) for case in cases]
    found = tilewright.compile(g.unchecked_model(), device="host", flags=["--no-self-check"])
    outputs = found.run(g.inputs)
    wrong = []
    for case, results in zip(cases, names, strict=True):
        answers = right_answers(case)
        if answers and not any(agree([outputs[name] for name in results], a) for a in answers):
            wrong.append(str(case))
    assert wrong == []


def test_scales_too_near_one_to_show():
    check([case for case in all_cases() if case.scales == (1.05, 1.05)][::3])


def test_reflections_from_afar():
    check([case for case in all_cases() if "reflection" in case.attributes.values()][1::6])


def test_a_sample_of_the_modes():
    cases = all_cases()
    check([cases[at] for at in np.random.default_rng(0).choice(len(cases), BATCH, False)])


@pytest.mark.full
@pytest.mark.parametrize("first", range(0, len(all_cases()), BATCH))
def test_every_mode(first):
    check(all_cases()[first : first + BATCH])

"""Every mode of the operators that sample an image, at awkward sizes and coordinates."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from graphs import Graph

SCALES = [0.1, 0.2, 1 / 3, 0.4, 0.5, 0.6, 2 / 3, 0.7, 0.8, 1.05, 1.2, 4 / 3, 1.5, 1.6, 2, 2.5, 3]
SIZES = [1, 2, 3, 5, 9, 14, 18, 26, 41]
COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"]
COORDINATES += ["asymmetric", "tf_crop_and_resize"]
FAR = [-1e30, -3e9, -1e4, -7.3, -3, -2, -1.5, -1.2, -1, -0.5, 0, 1, 1.01, 1.3, 2, 3, 5.6, 3e9, 1e30]


@dataclass
class Case:
    """One node. Its first `variables` arrays are the model's inputs, and the rest constants."""

    operator: str
    arrays: list
    attributes: dict = field(default_factory=dict)
    variables: int = 1
    results: int = 1
    # What PyTorch was asked, where the node holds it rounded.
    scales: tuple | None = None

    def add_to(self, g: Graph) -> list[str]:
        names = [
            "" if array is None else g.input_of(array) if at < self.variables else g.constant(array)
            for at, array in enumerate(self.arrays)
        ]
        outputs = g.ops(self.operator, self.results, *names, **self.attributes)
        g.output(*outputs)
        return outputs

    def __str__(self) -> str:
        shapes = [None if a is None else a.tolist() if a.size < 9 else a.shape for a in self.arrays]
        return f"{self.operator} {self.attributes} {shapes}"


def image(*shape) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def resizes() -> Iterator[Case]:
    roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    methods = [{"mode": "nearest", "nearest_mode": rounding} for rounding in roundings]
    methods += [{"mode": "linear"}, {"mode": "linear", "antialias": 1}, {"mode": "cubic"}]
    methods += [{"mode": "cubic", "cubic_coeff_a": -0.5, "antialias": 1, "exclude_outside": 1}]
    methods += [{"mode": "linear", "antialias": 1, "exclude_outside": 1}]
    methods += [{"mode": "cubic", "exclude_outside": 1}]
    for method, coordinates in product(methods, COORDINATES):
        attributes = method | {"coordinate_transformation_mode": coordinates}
        crops = coordinates == "tf_crop_and_resize"
        roi = np.float32([0, 0, -0.13, 0.21, 1, 1, 0.83, 1.17]) if crops else None
        for scale, shape in product(SCALES, [(10, 11), (15, 23)]):
            scales = np.float32([1, 1, scale, scale])
            arrays = [image(1, 2, *shape), roi, scales]
            yield Case("Resize", arrays, attributes, scales=(scale, scale))
        for size in SIZES:
            sizes = np.int64([1, 2, size, size + 1])
            yield Case("Resize", [image(1, 2, 14, 7), roi, None, sizes], attributes)


def grid_samples() -> Iterator[Case]:
    modes = product(["linear", "nearest", "cubic"], ["zeros", "border", "reflection"], [0, 1])
    shapes = [(5, 7), (1, 4), (2, 9), (3, 4, 5)]
    for (mode, padding, aligned), shape in product(modes, shapes):
        if mode == "cubic" and len(shape) == 3:
            continue
        attributes = {"mode": mode, "padding_mode": padding, "align_corners": aligned}
        for reach in ["near", "far"]:
            random = np.random.default_rng(shape)
            size = (2, *[6] * len(shape), len(shape))
            grid = random.uniform(-1.6, 1.6, size) if reach == "near" else random.choice(FAR, size)
            yield Case("GridSample", [image(2, 3, *shape), np.float32(grid)], attributes, 2)


def roi_aligns() -> Iterator[Case]:
    boxes = [[0, 0, 8, 6], [1.3, 2.1, 4.7, 2.4], [-5, -3, 3, 20], [30, 30, 40, 45], [3, 3, 3, 3]]
    boxes += [[6, 5, 2, 1], [-1.5, -1.5, 0.5, 0.5], [7.5, 5.5, 10, 8], [-1e9, -1e9, 1e9, 1e9]]
    for mode, coordinates, ratio, scale in product(
        ["avg", "max"], ["half_pixel", "output_half_pixel"], [1, 2, 3], [1.0, 0.3]
    ):
        attributes = {"mode": mode, "coordinate_transformation_mode": coordinates}
        attributes |= {"sampling_ratio": ratio, "spatial_scale": scale}
        attributes |= {"output_height": 3, "output_width": 2}
        arrays = [image(2, 3, 7, 9), np.float32(boxes), np.arange(len(boxes)) % 2]
        yield Case("RoiAlign", arrays, attributes, 3)


def pools() -> Iterator[Case]:
    kinds = [("MaxPool", {}), ("MaxPool", {"storage_order": 1}), ("LpPool", {"p": 3})]
    kinds += [("AveragePool", {"count_include_pad": counts}) for counts in [0, 1]]
    paddings = [{"pads": pads} for pads in [[0] * 4, [1] * 4, [0, 1, 1, 0]]]
    paddings += [{"auto_pad": mode} for mode in ["VALID", "SAME_UPPER", "SAME_LOWER"]]
    for (operator, kind), padding, taps, strides, dilation, ceil in product(
        kinds, paddings, [[2, 3], [3, 2]], [[1, 2], [3, 4]], [1, 2], [0, 1]
    ):
        attributes = {"kernel_shape": taps, "strides": strides, "dilations": [dilation] * 2}
        attributes |= {"ceil_mode": ceil} | kind | padding
        yield Case(operator, [image(1, 2, 8, 11)], attributes, results=1 + (operator == "MaxPool"))


def all_cases() -> list[Case]:
    return [*resizes(), *grid_samples(), *roi_aligns(), *pools()]

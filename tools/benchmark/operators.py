"""Times single operators beside ONNX Runtime, at sizes that models have, to find the cliffs."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from benchmark.published import Figures, compare, conclude, noise

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Case:
    """One node, in ONNX's text, whose results are y, z and w. A short name is an array below."""

    node: str
    inputs: str
    weights: str = ""
    opset: int = 23


def integers(high: int, *shape: int) -> NDArray[np.int64]:
    return np.random.default_rng(1).integers(0, high, shape)


def boxes(count: int) -> NDArray[np.float32]:
    corners = np.random.default_rng(2).uniform(0, 200, (count, 4)).astype(np.float32)
    return np.hstack([corners[:, :2], corners[:, :2] + corners[:, 2:] / 4 + 1])


def make_arrays() -> Mapping[str, NDArray[Any]]:
    whole = {"axis0": 0, "axis1": 1, "last": [-1], "k50": [50], "most": [100], "depth": 1000}
    whole |= {"hop": 160, "pads": [0, 0, 3, 3, 0, 0, 3, 3], "repeats": [2, 2], "first": [0]}
    return {name: np.array(value) for name, value in whole.items()} | {
        "image": noise(1, 64, 112, 112),
        "features": noise(1, 256, 56, 56),
        "rows": noise(20000, 128),
        "tokens": noise(512, 1024),
        "other": noise(1024, 512).T.copy(),
        "square": noise(1024, 1024) / 32,
        "thin": noise(1024, 16),
        "vector": noise(1024),
        "long": noise(5_000_000),
        "mask": noise(512, 1024) > 0,
        "kept": noise(20000) > 0,
        "channels": np.abs(noise(64)),
        "filters": noise(64, 64, 3, 3) / 24,
        "signals": noise(64, 4096, 1),
        "sound": noise(1, 160_000, 1),
        "window": np.hanning(400).astype(np.float32),
        "steps": noise(128, 1, 256),
        "gates1": noise(1, 256, 256) / 16,
        "gates3": noise(1, 768, 256) / 16,
        "gates4": noise(1, 1024, 256) / 16,
        "heads": noise(1, 12, 512, 64),
        "matrices": noise(4096, 8, 8),
        "grid": np.tanh(noise(1, 112, 112, 2)),
        "ids": integers(20000, 8192),
        "labels": integers(1000, 512),
        "columns": integers(1024, 512, 1024),
        # Each once, as the threads of ONNX Runtime's ScatterND lose updates that meet.
        "places": np.random.default_rng(1).permutation(20000)[:8192, None],
        "updates": noise(8192, 128),
        "words": integers(5000, 100_000),
        "boxes": boxes(3000)[None],
        "scores": noise(1, 1, 3000),
        "regions": boxes(300),
        "images": integers(1, 300),
        "half": np.array([0.5], np.float32),
        "twice": np.array([1, 1, 2, 2], np.float32),
        "ends": np.array([0, 1], np.float32),
        "step": np.array(0.05, np.float32),
        "bytes": integers(256, 512, 1024).astype(np.uint8),
        "codes": integers(64, 1024, 1024).astype(np.int8),
    }


def on_each(arrays: str, operators: str) -> dict[str, Case]:
    return {name: Case(f"y = {name} ({arrays})", arrays) for name in operators.split()}


def with_weights(node: str, inputs: str = "") -> Case:
    """All operands but the first are weights, unless `inputs` names more."""
    operands = node[node.index("(") + 1 : -1].split(", ")
    inputs = inputs or operands[0]
    return Case(node, inputs, ", ".join(name for name in operands if name not in inputs))


WINDOW = "kernel_shape = [3, 3], pads = [1, 1, 1, 1]"
CASES = (
    on_each("tokens", "Abs Atan Cos Elu Erf Exp Gelu HardSwish Mish Round Sigmoid Softplus Tanh")
    | on_each("tokens", "Hardmax LogSoftmax LpNormalization Softmax Transpose Trilu")
    | on_each("tokens", "ArgMax ReduceL2 ReduceLogSumExp ReduceMax ReduceMean")
    | on_each("tokens, other", "Add Div Less Max")
    | on_each("image", "GlobalAveragePool GlobalMaxPool MeanVarianceNormalization")
    | on_each("mask", "NonZero")
    | on_each("mask, tokens, other", "Where")
    | on_each("matrices", "Det")
    | on_each("image, grid", "GridSample")
    | on_each("rows, ids", "Gather")
    | on_each("rows, places", "GatherND")
    | on_each("tokens, labels", "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
    | {
        "Attention": Case("y = Attention (heads, heads, heads)", "heads"),
        "AveragePool": with_weights(f"y = AveragePool <{WINDOW}> (image)"),
        "Compress": with_weights("y = Compress <axis = 0> (rows, kept)", "rows, kept"),
        "Concat": Case("y = Concat <axis = 1> (tokens, other)", "tokens, other"),
        "Conv": with_weights(f"y = Conv <{WINDOW}> (image, filters)"),
        "ConvTranspose": with_weights("y = ConvTranspose <strides = [2, 2]> (image, filters)"),
        "CumSum": with_weights("y = CumSum (rows, axis0)"),
        "CumSum-rows": with_weights("y = CumSum (tokens, axis1)"),
        "DFT": with_weights("y = DFT (signals)"),
        "DepthToSpace": with_weights("y = DepthToSpace <blocksize = 2> (features)"),
        "DequantizeLinear": with_weights("y = DequantizeLinear (bytes, step)"),
        "DynamicQuantizeLinear": with_weights("y, z, w = DynamicQuantizeLinear (tokens)"),
        "Einsum": Case(
            'y = Einsum <equation = "ij,jk,kl->il"> (tokens, square, thin)', "tokens, square, thin"
        ),
        "GatherElements": Case(
            "y = GatherElements <axis = 1> (tokens, columns)", "tokens, columns"
        ),
        "GRU": with_weights("y = GRU <hidden_size = 256> (steps, gates3, gates3)"),
        "InstanceNormalization": with_weights(
            "y = InstanceNormalization (image, channels, channels)"
        ),
        "LayerNormalization": with_weights("y = LayerNormalization (tokens, vector)"),
        "LRN": with_weights("y = LRN <size = 5> (image)"),
        "LSTM": with_weights("y = LSTM <hidden_size = 256> (steps, gates4, gates4)"),
        "MatMul": with_weights("y = MatMul (tokens, square)"),
        "MatMulInteger": with_weights("y = MatMulInteger (bytes, codes)"),
        "MaxPool": with_weights(f"y = MaxPool <{WINDOW}> (image)"),
        "NonMaxSuppression": with_weights(
            "y = NonMaxSuppression (boxes, scores, most, half)", "boxes, scores"
        ),
        "OneHot": with_weights("y = OneHot (labels, depth, ends)"),
        "Pad": with_weights('y = Pad <mode = "reflect"> (image, pads)'),
        "QuantizeLinear": with_weights("y = QuantizeLinear (tokens, step)"),
        "Resize": Case('y = Resize <mode = "linear"> (image, "", twice)', "image", "twice"),
        "Resize-cubic": Case('y = Resize <mode = "cubic"> (image, "", twice)', "image", "twice"),
        "RMSNormalization": with_weights("y = RMSNormalization (tokens, vector)"),
        "RNN": with_weights("y = RNN <hidden_size = 256> (steps, gates1, gates1)"),
        "RoiAlign": Case(
            "y = RoiAlign <output_height = 7, output_width = 7, spatial_scale = 0.25>"
            " (features, regions, images)",
            "features, regions, images",
            opset=21,
        ),
        "ScatterElements": Case(
            'y = ScatterElements <axis = 1, reduction = "add"> (tokens, columns, other)',
            "tokens, columns, other",
        ),
        "ScatterND": Case(
            'y = ScatterND <reduction = "add"> (rows, places, updates)', "rows, places, updates"
        ),
        "STFT": with_weights("y = STFT (sound, hop, window)"),
        "Tile": with_weights("y = Tile (tokens, repeats)"),
        "TopK": with_weights("y, z = TopK (long, k50)"),
        "TopK-rows": with_weights("y, z = TopK (tokens, k50)"),
        "Unique": with_weights("y = Unique (words)"),
    }
)
MODELS = list(CASES)


def measure(name: str, arrays: Mapping[str, NDArray[Any]], device: str, rounds: int) -> Figures:
    case = CASES[name]
    feed = {key: arrays[key] for key in case.inputs.split(", ")}
    node = onnx.parser.parse_node(case.node)
    inputs = [
        onnx.helper.make_tensor_value_info(
            key, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )
        for key, array in feed.items()
    ]
    outputs = [onnx.helper.make_empty_tensor_value_info(key) for key in node.output]
    weights = [
        onnx.numpy_helper.from_array(arrays[key], key)
        for key in set(case.weights.split(", ")) - {""}
    ]
    model = onnx.helper.make_model_gen_version(
        onnx.helper.make_graph([node], name, inputs, outputs, weights),
        opset_imports=[onnx.helper.make_opsetid("", case.opset)],
    )
    with TemporaryDirectory(prefix="tilewright-bench-") as scratch:
        path = Path(scratch, "model.onnx")
        onnx.save(model, path)
        return compare(name, path, [feed], device, rounds)


def report(names: Sequence[str], device: str, rounds: int, as_json: bool) -> None:
    if unknown := [name for name in names if name not in CASES]:
        sys.exit(f"error: no operator '{unknown[0]}'; choose from {', '.join(MODELS)}")
    arrays = make_arrays()
    conclude((measure(name, arrays, device, rounds) for name in names), as_json, TOLERANCE)

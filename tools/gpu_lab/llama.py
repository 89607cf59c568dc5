"""A language model with seeded weights, in the operators of onnxruntime-genai's model builder."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper

BLOCK = 32
HEAD = 64
POSITIONS = 4096
FUSED = "com.microsoft"


@dataclass(frozen=True)
class Sizes:
    layers: int
    heads: int
    shared_heads: int
    inner: int
    vocabulary: int


SIZES = {"smollm2": Sizes(30, 9, 3, 1536, 49152), "tiny-llama": Sizes(1, 2, 1, 96, 100)}


class Builder:
    def __init__(self, is_narrow: bool) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.random = np.random.default_rng(0)
        self._is_narrow = is_narrow

    def constant(self, array: NDArray[Any]) -> str:
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.weights.append(onnx.numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def op(self, kind: str, *inputs: str, others: tuple[str, ...] = (), **attributes: Any) -> str:
        """`others` name the outputs after the first."""
        result = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [result, *others], **attributes))
        return result

    def product(self, x: str, depth: int, columns: int) -> str:
        if not self._is_narrow:
            weights = self.random.standard_normal((depth, columns), np.float32) / depth**0.5
            return self.op("MatMul", x, self.constant(weights))
        blocks = (columns, depth // BLOCK)
        codes = self.constant(self.random.integers(0, 256, (*blocks, BLOCK // 2), np.uint8))
        scales = self.constant(self.random.normal(0, 0.2 / depth**0.5, blocks))
        form: dict[str, Any] = {
            "K": depth,
            "N": columns,
            "bits": 4,
            "block_size": BLOCK,
            "accuracy_level": 4,
        }
        return self.op("MatMulNBits", x, codes, scales, domain=FUSED, **form)

    def normalized(self, x: str, width: int) -> str:
        gains = self.constant(self.random.uniform(0.5, 1.5, width))
        return self.op("SimplifiedLayerNormalization", x, gains)


def create(sizes: Sizes, is_narrow: bool) -> onnx.ModelProto:
    """`is_narrow` gives it weights of 4 bits, and activations of 8."""
    b, width, shared = Builder(is_narrow), sizes.heads * HEAD, sizes.shared_heads * HEAD
    port, floats, integers = helper.make_tensor_value_info, TensorProto.FLOAT, TensorProto.INT64
    inputs = [port("input_ids", integers, [1, "new"]), port("attention_mask", integers, [1, "all"])]
    outputs = [port("logits", floats, [1, "new", sizes.vocabulary])]

    one = b.constant(np.array(1))
    count = b.op("ReduceSum", "attention_mask", b.constant(np.array([1])))
    lengths = b.op("Sub", count, one), b.op("Gather", b.op("Shape", "attention_mask"), one)
    last, total = (b.op("Cast", length, to=TensorProto.INT32) for length in lengths)
    angles = np.outer(np.arange(POSITIONS), 1e5 ** -np.linspace(0, 1, HEAD // 2, endpoint=False))
    tables = b.constant(np.cos(angles)), b.constant(np.sin(angles))
    embedding = b.random.standard_normal((sizes.vocabulary, width), np.float32)
    x = b.op("Gather", b.constant(embedding), "input_ids")
    for layer in range(sizes.layers):
        pasts, presents = (
            (f"{prefix}.{layer}.key", f"{prefix}.{layer}.value")
            for prefix in ("past_key_values", "present")
        )
        inputs += [port(name, floats, [1, sizes.shared_heads, "past", HEAD]) for name in pasts]
        outputs += [port(name, floats, [1, sizes.shared_heads, "all", HEAD]) for name in presents]
        packed = b.product(b.normalized(x, width), width, width + 2 * shared)
        seen = b.op(
            "GroupQueryAttention",
            *(packed, "", "", *pasts, last, total, *tables),
            others=presents,
            domain=FUSED,
            num_heads=sizes.heads,
            kv_num_heads=sizes.shared_heads,
            do_rotary=1,
        )
        x = b.op("Add", x, b.product(seen, width, width))
        y = b.normalized(x, width)
        gate, up = (b.product(y, width, sizes.inner) for _ in range(2))
        gated = b.op("Mul", b.op("Mul", gate, b.op("Sigmoid", gate)), up)
        x = b.op("Add", x, b.product(gated, sizes.inner, width))
    b.product(b.normalized(x, width), width, sizes.vocabulary)
    b.nodes[-1].output[0] = "logits"
    graph = helper.make_graph(b.nodes, "llama", inputs, outputs, b.weights)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(FUSED, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)

"""Functions written in MLIR, against NumPy."""

import math
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from bootstrap.folders import ROOT
from command_line import TARGETS
from reference import assert_close

SOURCES = Path(__file__).with_name("mlir")
EXAMPLE = ROOT / "docs/examples/gated_norm.mlir"
EXAMPLE_SHAPES = ["--shape", "x=8x256", "--shape", "gate=8x256"]


def numbered(kind: str, arrays) -> dict:
    return {f"{kind}{position}": np.asarray(array) for position, array in enumerate(arrays)}


def check(tw, source: str, inputs: list, expected: list, *flags) -> None:
    package = tw.compile(SOURCES / source, *flags)
    assert_close(tw.run(package, numbered("input", inputs)), numbered("output", expected))


def write(tw, text: str) -> Path:
    path = tw.folder / "model.mlir"
    path.write_text(text)
    return path


def to_bytecode(tw, source: Path) -> Path:
    path = tw.folder / "model.mlirbc"
    subprocess.run(["mlir-opt-22", "--emit-bytecode", source, "-o", path], check=True)
    return path


@pytest.mark.parametrize("target", TARGETS)
def test_example_is_one_kernel(tw, g, target):
    x, gate = g.random(8, 256), g.random(8, 256)
    y = x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6) * gate / (1 + np.exp(-gate))
    package = tw.compile(EXAMPLE, *EXAMPLE_SHAPES, "--target", target)
    assert_close(tw.run(package, {"x": x, "gate": gate}), {"y": y})
    assert tw.json("inspect", package)["launches"] == 1


def test_bytecode_gives_the_same_package(tw):
    text = tw.compile(SOURCES / "linalg.mlir", name="text.twp")
    assert tw.compile(to_bytecode(tw, SOURCES / "linalg.mlir")).read_bytes() == text.read_bytes()


def test_linalg(tw, g):
    x, w, c, image = g.random(4, 6), g.random(6, 3), g.random(4, 3), g.random(1, 2, 7, 7)
    j = np.arange(6, dtype=np.float32)
    largest = x.max(1, initial=0.5)
    left, right = image[0, :, :, :5], image[0, :, :, 2:]
    conv = left[0] + 2 * right[0] - left[1] + 0.5 * right[1]
    expected = [
        x @ w + c,
        (x * 3 + (j - 3) // 2 + (j - 4) % 3).T,
        x * x,
        largest,
        x.sum(0, keepdims=True) + j + 1,
        sliding_window_view(conv, (3, 3))[None, None, :4:2, ::2].max((4, 5)),
        np.exp(x) / np.exp(x).sum(1, keepdims=True),
        x - largest[:, None],
    ]
    check(tw, "linalg.mlir", [x, w, c, image, np.float32(3)], expected)


def test_tensor(tw, g):
    x, at, none = g.random(4, 6), np.int32([0, 3, 5]), g.random(0, 6)
    inserted = x.copy()
    inserted[1, 1::2] = x[3, ::2]
    inserted[0, 0] = x[2, 1]
    expected = [
        inserted,
        np.pad(x, [(1, 0), (1, 2)], constant_values=x[2, 1]),
        np.pad(at, (2, 1), constant_values=-7),
        inserted[range(3), at],
        np.concatenate([x, inserted]).reshape(2, 24),
        none,
        x[2, 1],
        [2, 24],
        x,
    ]
    check(tw, "tensor.mlir", [x, at, none], expected)


def test_scalar_operations(tw):
    x = np.float32([1.0003, -2.0007, np.inf, -np.inf, np.nan, 0, 3.14159, -0.3333])
    h = np.float16([1.5, -2, 0.5, -1.25, 3, 2, -0.75, 1])
    a, b = np.int8([7, -7, 7, -7, 6, -6, 0, -127]), np.int8([2, 2, -2, -2, 3, 3, -5, 4])
    expected = [
        a // b,
        -(-a // b),
        abs(a),
        np.isfinite(x),
        x.astype(np.float16).astype(np.float32),
        h.view(np.int16),
        h * np.float16([1, 3] * 4),
        h.astype(np.float32) ** b,
    ]
    check(tw, "scalars.mlir", [x, h, a, b], expected)


AS_IN_NUMPY = "cbrt ceil cos cosh exp exp2 expm1 floor log log10 log1p log2 sin sinh sqrt tan tanh"
INVERTED = "cos sin sinh tan tanh"


@pytest.mark.parametrize(("kind", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_code_and_reference_have_every_function(tw, kind, dtype):
    x, y = dtype([0.1, 0.25, 0.5, 0.75, 0.9]), dtype([2.5, -1, 1.5, -3.7, 3])
    calls = {f"{name} %x": getattr(np, name)(x) for name in AS_IN_NUMPY.split()}
    calls |= {f"a{name} %x": getattr(np, f"arc{name}")(x) for name in INVERTED.split()}
    calls |= {
        "absf %y": abs(y),
        "acosh %size": np.arccosh(abs(y)),
        "atan2 %x, %y": np.arctan2(x, y),
        "copysign %x, %y": np.copysign(x, y),
        "erf %y": [math.erf(value) for value in y],
        "erfc %x": [math.erfc(value) for value in x],
        "powf %x, %y": x**y,
        "round %y": [3, -1, 2, -4, 3],
        "roundeven %y": [2, -1, 2, -4, 3],
        "rsqrt %x": x**-0.5,
        "trunc %y": [2, -1, 1, -3, 3],
    }
    tensor = f"tensor<5x{kind}>"
    types = ", ".join([tensor] * len(calls))
    lines = [f"func.func @main(%x: {tensor}, %y: {tensor}) -> ({types}) {{"]
    lines += [f"%size = math.absf %y : {tensor}"]
    lines += [f"%{n} = math.{call} : {tensor}" for n, call in enumerate(calls)]
    lines += [f"return {', '.join(f'%{n}' for n in range(len(calls)))} : {types} }}"]
    inputs = numbered("input", [x, y])
    flags = ["--emit=host", "--check-inputs", tw.save_inputs(inputs)]
    package = tw.compile(write(tw, "\n".join(lines)), *flags)
    tw("check", package, "--device=host")
    found = tw.run(package, inputs, "--device=host")
    assert_close(found, numbered("output", map(dtype, calls.values())))


def test_example_can_be_tuned(tw):
    tw("tune", EXAMPLE, *EXAMPLE_SHAPES, "--trials=0", "-o", "tuned.twp")
    assert tw.bench("tuned.twp")["tuned_kernels"] == 1


def test_tosa_with_an_open_batch_and_frozen_weights(tw, g):
    image, w, unsigned = g.random(2, 6, 6, 3), g.random(4, 3, 3, 3), np.uint8([0, 5, 128, 131, 255])
    np.save(tw.folder / "w.npy", w)
    patches = sliding_window_view(np.pad(image, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2))
    conv = np.einsum("nyxcij,oijc->nyxo", patches, w) + np.float32([1, -1, 0.5, 0])
    pool = conv.clip(0, 6).reshape(2, 3, 2, 3, 2, 4).mean((2, 4))
    flat = pool.reshape(2, 1, 36)
    expected = [
        pool,
        flat - flat.max(2, keepdims=True),
        flat.argmax(2).astype(np.int32),
        np.int8([-64, -61, 0, 2, 64]),
    ]
    flags = ["--shape", "input0=2x6x6x3", "--const", "input1=w.npy"]
    outputs = tw.run(
        tw.compile(SOURCES / "tosa.mlir", *flags), {"input0": image, "input2": unsigned}
    )
    assert_close(outputs, numbered("output", expected))


def function(body: str) -> str:
    """The body starts at line 2, column 1, and defines %y."""
    return f"func.func @main(%x: tensor<4xf32>, %i: index) -> tensor<4xf32> {{\n{body}\n" + (
        "return %y : tensor<4xf32>\n}"
    )


def generic(body: str, reads="i", writes="i", loops='"parallel"') -> str:
    """The body starts at line 4, column 1, and defines %r from %v and %old."""
    dims = "i, j" if "," in loops else "i"
    maps = ", ".join(f"affine_map<({dims}) -> ({index})>" for index in (reads, writes))
    return function(
        f"%y = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{loops}]}}\n"
        "ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) { ^bb0(%v: f32, %old: f32):\n"
        f"{body}\nlinalg.yield %r : f32 }} -> tensor<4xf32>"
    )


REDUCING = {"reads": "j", "loops": '"parallel", "reduction"'}
REFUSALS = {
    "syntax": (function("%y = arith.addf %x %x"), "2:19: expected ','"),
    "unknown_dialect": (function("%y = acme.spin %x"), "2:6: Dialect `acme' not found"),
    "invalid": (function("%y = arith.addi %x, %x : tensor<4xf32>"), "2:6: 'arith.addi' op"),
    "operation": (
        function('%y, %z = math.sincos %x : tensor<4xf32> loc("model.py":9:9)'),
        "2:10: math.sincos is not supported",
    ),
    "operation_in_a_body": (
        generic("%r, %s = math.sincos %v : f32"),
        "4:10: math.sincos is not supported",
    ),
    "tensor_in_a_body": (
        generic("%t = math.exp %x : tensor<4xf32>\n%r = tensor.extract %t[%i] : tensor<4xf32>"),
        "5:6: a body computes scalars",
    ),
    "ordered_reduction": (
        generic("%r = arith.subf %v, %old : f32", **REDUCING),
        "4:6: a reduction must yield",
    ),
    "recurrence": (
        generic("%p = arith.mulf %v, %old : f32\n%r = arith.addf %p, %old : f32", **REDUCING),
        "5:6: a reduction must yield",
    ),
    "out_of_bounds": (
        generic("%r = math.exp %v : f32", reads="(i * 3) mod 9"),
        "2:6: operand 0 is indexed from 0 to",
    ),
    "offset_from_data": (
        function("%y = tensor.extract_slice %x[%i] [4] [1] : tensor<4xf32> to tensor<4xf32>"),
        "2:6: a size, an offset or a condition depends on the inputs' values",
    ),
    "elided_constant": (
        function("%y = arith.constant dense_resource<__elided__> : tensor<4xf32>"),
        "2:6: expected dense values",
    ),
    "short_resource": (
        function("%y = arith.constant dense_resource<w> : tensor<4xf32>")
        + '{-# dialect_resources: {builtin: {w: "0x040000000000803F"}} #-}',
        "2:6: expected 16 bytes for tensor<4xf32>, found 4",
    ),
    "failed_assertion": (
        function('%no = arith.constant false\ncf.assert %no, "too wide"\n%y = math.exp %x').replace(
            "exp %x", "exp %x : tensor<4xf32>"
        ),
        "3:1: the assertion fails: too wide",
    ),
    "recursion": (
        function("%y = call @main(%x, %i) : (tensor<4xf32>, index) -> tensor<4xf32>"),
        "2:6: calls are nested past the limit of 100",
    ),
    "tosa_operation": (
        "func.func @f(%x: tensor<1x2x2xf32>) -> tensor<1x2x2xf32> {\n"
        "%y, %z = tosa.rfft2d %x : (tensor<1x2x2xf32>) -> (tensor<1x2x2xf32>, tensor<1x2x2xf32>)\n"
        "return %y : tensor<1x2x2xf32> }",
        "2:10: index.",
    ),
    "huge_shape": (
        function("%y = tensor.from_elements %i : tensor<4000000000xindex>"),
        "2:32: the shape 4000000000 has more than the limit",
    ),
    "deep_brackets": ("#a = " + "[" * 100_000, "1:206: brackets are nested past the limit"),
    "element_type": (
        "func.func @f(%x: tensor<4xi4>) -> tensor<4xi4> { return %x : tensor<4xi4> }",
        "1:1: the type tensor<4xi4> is not supported",
    ),
    "memref": (
        "func.func @f(%x: memref<4xf32>) { return }",
        "1:1: the type memref<4xf32> is not supported",
    ),
    "no_result": ("func.func @f() { return }", "1:1: the function has no result"),
    "one_name_twice": (
        'func.func @f(%x: f32 {tw.name = "input1"}, %y: f32) -> f32 { return %x : f32 }',
        "1:1: two inputs are named 'input1'",
    ),
    "empty": ("", " expected a func.func named @main"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusal_gives_the_place(tw, case):
    text, message = REFUSALS[case]
    tw.fails("compile", write(tw, text), "-o", "out.twp", mentions=[f"model.mlir:{message}"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--shape", "x=8x255"], "12:1: input 'x': expected tensor<?x256xf32>, found the shape"),
        (["--shape", "z=8"], "12:1: --shape names 'z', but the function's inputs are: x, gate"),
        (
            ["--dim", "rows=8"],
            "12:1: --dim names 'rows', but the function's open dimensions are: x:0",
        ),
        (["--shape", "x=8x256", "--shape", "gate=7x256"], "30:8: loop d0 has the extent 8, but 7"),
    ],
)
def test_shapes_must_agree(tw, flags, message):
    tw.fails("compile", EXAMPLE, *flags, "-o", "out.twp", mentions=[f"{EXAMPLE}:{message}"])


def test_bytecode_errors_name_both_files(tw):
    bytecode = to_bytecode(tw, EXAMPLE)
    mentions = [f"{bytecode}: {EXAMPLE}:12:1: "]
    tw.fails("compile", bytecode, "--shape", "x=8x255", "-o", "out.twp", mentions=mentions)
    bytecode.write_bytes(bytecode.read_bytes()[:200])
    tw.fails("compile", bytecode, "-o", "out.twp", mentions=[bytecode])


def test_leading_zeros(tw):
    text = """func.func @main(%x: tensor<6xi32>) -> tensor<6xi32> {
      %y = math.ctlz %x : tensor<6xi32>
      return %y : tensor<6xi32>
    }"""
    found = tw.run(tw.compile(write(tw, text)), {"input0": np.int32([0, 1, 2, 255, 2**30, -1])})
    assert_close(found, {"output0": np.int32([32, 31, 30, 24, 1, 0])})

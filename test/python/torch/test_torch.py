"""PyTorch modules, through compile() and through torch.compile."""

import ctypes
import math
import os
import re
import runpy
import subprocess
import warnings
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn import functional

import tilewright
from benchmark import models
from bootstrap.folders import BUILD, ROOT
from tilewright import _command

pytestmark = pytest.mark.filterwarnings("error::tilewright.TilewrightWarning")


@pytest.fixture(autouse=True)
def _fresh_dynamo():
    torch.compiler.reset()
    torch.manual_seed(0)


def example(name: str) -> dict:
    return runpy.run_path(str(ROOT / f"docs/examples/{name}.py"))


def test_tutorial(monkeypatch):
    """Its blocks run in order, as a reader would paste them."""
    monkeypatch.setenv("PATH", f"{BUILD / 'bin'}:{os.environ['PATH']}")
    text = (ROOT / "docs/tutorial.md").read_text().replace("--budget 2m", "--budget 3s")
    blocks = re.findall(r"```(python|sh)\n(.*?)```", text, re.S)
    assert len(blocks) == 6
    names = {}
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        else:
            subprocess.run(["bash", "-ec", code], check=True)


@pytest.fixture
def compilations(monkeypatch) -> list:
    seen, execute = [], _command.execute
    monkeypatch.setattr(_command, "execute", lambda a, **k: seen.append((execute(a, **k), a)))
    return seen


def accelerated(function):
    return torch.compile(function, backend="tilewright", options={"device": "host"})


def block() -> nn.Module:
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.ReLU()).eval()


def assert_matches(found, expected):
    """Each element by its own size; what cancelled in it counts as large as the median."""
    found, expected = torch.as_tensor(found).detach(), expected.detach()
    median = float(expected[expected != 0].abs().median().nan_to_num())
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4 * median)


def test_snippet(run_snippet):
    assert run_snippet("PyTorch")["scores"].shape == (4, 10)


def test_module_is_compiled_as_in_eval_mode_and_left_as_it_was():
    net, x = block().train(), torch.randn(2, 3, 8, 8, requires_grad=True)
    found = tilewright.compile(net, x)(x)
    assert net[1].training
    assert_matches(found, net.eval()(x))
    with pytest.raises(tilewright.UsageError, match="example inputs"):
        tilewright.compile(net)


def test_named_inputs_and_outputs():
    class Pair(nn.Module):
        def forward(self, a, b):
            return {"difference": a - b, "product": a * b.float()}

    inputs = {"b": torch.ones(3, dtype=torch.bfloat16) * 2, "a": torch.arange(3.0)}
    outputs = tilewright.compile(Pair(), inputs)(**inputs)
    assert (outputs["difference"].tolist(), outputs["product"].tolist()) == ([-2, -1, 0], [0, 2, 4])


def test_second_shape_opens_the_graph_and_the_disk_spares_both(compilations):
    net = block()
    for attempt in range(2):
        torch.compiler.reset()
        fast = accelerated(net)
        for batch in [2, 3, 5, 3]:
            x = torch.randn(batch, 3, 8, 8)
            assert_matches(fast(x), net(x))
        assert len(compilations) == 2, attempt
    for entry in Path("cache").rglob("*.twp"):
        entry.write_bytes(b"damaged")
    torch.compiler.reset()
    assert_matches(accelerated(net)(x), net(x))
    assert len(compilations) == 3


@torch.no_grad()
def test_changed_weights_are_never_stale(compilations):
    net, x = block(), torch.randn(1, 3, 8, 8)
    shared = net[1].bias.detach().numpy()
    fast = accelerated(net)
    changes = [
        lambda: None,
        lambda: net[0].weight.mul_(2),
        lambda: net[0].weight.data.add_(0.1),
        lambda: net[1].running_mean.add_(1),
        lambda: shared.fill(3),
        lambda: net[0].bias.detach().numpy().fill(1),
        lambda: setattr(net[0].weight, "data", torch.randn(4, 3, 3, 3)),
        lambda: net.load_state_dict(block().state_dict()),
    ]
    for count, change in enumerate(changes, 1):
        change()
        for _ in range(2):
            assert_matches(fast(x), net(x))
        assert len(compilations) == count
    other = block()
    assert_matches(accelerated(other)(x), other(x))


@torch.no_grad()
@pytest.mark.parametrize("is_taken_early", [True, False])
@pytest.mark.parametrize(
    "reach",
    [
        lambda weight: torch.from_dlpack(torch.utils.dlpack.to_dlpack(weight)),
        lambda weight: np.from_dlpack(weight),
        lambda weight: (ctypes.c_float * weight.numel()).from_address(weight.data_ptr()),
    ],
    ids=["capsule", "dlpack", "address"],
)
def test_write_behind_pytorchs_back_is_seen(reach, is_taken_early):
    net, x = nn.Linear(3, 2), torch.ones(3)
    # A weight that starts inside its storage.
    net.bias = nn.Parameter(torch.zeros(5)[3:])
    fast = accelerated(net)
    if not is_taken_early:
        fast(x)
    memory = reach(net.bias.detach())
    for first, second in [(5, 7), (7, 5)]:
        memory[0], memory[1] = first, second
        assert net.bias.tolist() == [first, second]
        assert_matches(fast(x), net(x))


def as_module(function) -> nn.Module:
    module = nn.Module()
    module.forward = function
    return module


REFUSING = {
    "embedding": lambda x, i: functional.embedding(i, x),
    "embedding_bag": lambda x, i: functional.embedding_bag(i[None], x),
    "index_select": lambda x, i: x.index_select(0, i),
    "gather": lambda x, i: x.gather(0, i[None]),
    "take_along_dim": lambda x, i: x[0].take_along_dim(i),
    "scatter": lambda x, i: x.scatter(0, i[None], 1.0),
    "scatter_add": lambda x, i: x.scatter_add(0, i[None], x[:1, :2]),
    "scatter_reduce": lambda x, i: x.scatter_reduce(0, i[None], x[:1, :2], "amax"),
    "index_add": lambda x, i: x.index_add(0, i, x[:2]),
    "index_copy": lambda x, i: x.index_copy(0, i, x[:2]),
    "max_unpool": lambda x, i: functional.max_unpool1d(x[:2, :2], torch.stack([i, i % 2]), 2),
    "one_hot": lambda x, i: functional.one_hot(i, 4) * x[0],
    "nll_loss": lambda x, i: functional.nll_loss(x[:2], i),
    "cross_entropy": lambda x, i: functional.cross_entropy(x[:2], i, label_smoothing=0.25),
}


@pytest.mark.parametrize("name", REFUSING)
def test_index_that_eager_code_refuses_raises_the_same(name):
    def function(x, i):
        return REFUSING[name](x, i - 1)

    x, good, fast = torch.randn(4, 4), torch.tensor([4, 1]), accelerated(function)
    assert_matches(fast(x, good), function(x, good))
    for bad in [torch.tensor([2, 0]), torch.tensor([5, 1])]:
        with pytest.raises((IndexError, RuntimeError)) as expected:
            function(x, bad)
        with pytest.raises(expected.type) as found:
            fast(x, bad)
        assert str(found.value) == str(expected.value)
    assert_matches(fast(x, good), function(x, good))


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_negative_token_is_an_error_in_a_module_with_gradients(dtype):
    net, good, bad = (
        nn.Embedding(4, 3),
        torch.tensor([3], dtype=dtype),
        torch.tensor([-1]).to(dtype),
    )
    model = tilewright.compile(net, good, device="host")
    assert_matches(model(good), net(good))
    with pytest.raises(tilewright.InputError, match="embedding"):
        model(bad)
    with pytest.raises(IndexError):
        accelerated(net)(bad)


def test_division_of_integers_by_zero_raises_as_in_eager_code():
    fast = accelerated(lambda x: 6 // x)
    assert fast(torch.tensor([3, -4])).tolist() == [2, -2]
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        fast(torch.tensor([3, 0]))


def test_negative_indices_that_eager_code_takes_still_work():
    def function(x, i):
        return (
            x[i],
            x.take(i),
            x.index_fill(0, i, 9),
            x.index_put((i,), x[:2]),
            x.take_along_dim(i[None], 1),
            functional.cross_entropy(x[:2], i, ignore_index=-1),
            functional.cross_entropy(x[:2], i.clamp(max=0) * 100),
        )

    x, i = torch.randn(4, 4), torch.tensor([-1, 2])
    for found, expected in zip(accelerated(function)(x, i), function(x, i), strict=True):
        assert_matches(found, expected)


def in_f64(x):
    return {
        "product": x * 0.1,
        "huge": x * 1e300,
        "tiny": x + 1e-50,
        "reversed": 0.1 - x,
        "quotient": 0.1 / x,
        "alpha": x.add(x, alpha=0.1),
        "equal": x == 0.1,
        "greater": x > 0.1,
        "exponent": x.abs() ** 0.1,
        "base": 0.1**x,
        "remainder": x % 0.1,
        "floor": x // 0.1,
        "clamp": x.clamp(0.1, 0.3),
        "where": torch.where(x > 0, x, 0.1),
        "masked_fill": x.masked_fill(x > 0, 0.1),
        "full_like": torch.full_like(x, 0.1) + x,
        "new_full": x.new_full((4,), 1e300) * x,
        "pad": functional.pad(x, (1, 1), value=0.1),
        "arange": torch.arange(0.1, 0.45, 0.1, dtype=x.dtype) + x,
        "linspace": torch.linspace(0.1, 0.7, 4, dtype=x.dtype) + x,
        "leaky_relu": functional.leaky_relu(x),
        "hardtanh": functional.hardtanh(x, -0.1, 0.3),
        "hardsigmoid": functional.hardsigmoid(x),
        "gelu": functional.gelu(x),
        "log10": x.abs().log10(),
        "addmm": torch.addmm(x[:, :2], x, x.t(), beta=0.1, alpha=0.3),
        "layer_norm": functional.layer_norm(x, (4,), eps=0.1),
        "attention": functional.scaled_dot_product_attention(*[x[None, None]] * 3, scale=0.1),
    }


def in_integers(x):
    number = 2**40 + 1 if x.dtype == torch.int64 else 2**24 + 1
    return {
        "sum": x + number,
        "equal": x == number,
        "floor": x.div(number, rounding_mode="floor"),
        "trunc": x.div(3, rounding_mode="trunc"),
        "hardtanh": functional.hardtanh(x, -number, number),
        "full": torch.full((4,), number) + x,
        "full_like": torch.full_like(x, float(number)) + x,
        "masked_fill": x.masked_fill(x > 7, float(number)),
        "arange": torch.arange(number, number + 4, dtype=x.dtype) + x,
        "addcmul": x.addcmul(x % 3, x % 5, value=number),
    }


def in_f32(x):
    return {
        "epsilon": x / (x + 1e-9),
        "nearly_one": x * 1.000005,
        "zeros": torch.stack([1 / (x * 0.0), 1 / (x * -0.0)]),
        "remainder": x % 0.1,
        "floor": x // 0.1,
        "atan2": torch.atan2(x, x - 1),
        "arange": torch.arange(0, 0.3, 0.1) + x[0, 0],
        "nearest": functional.interpolate(x.repeat(1, 5)[None, :, :10], scale_factor=0.7),
    }


def in_16_bits(x):
    return {"product": x * 1e5, "quotient": x / 257, "nearly_one": x * 1.003, "equal": x == 0.1}


FRACTIONS = [[0.1, -0.7, 0.1 + 1e-12, 3.3], [0, 2.5, -1e-3, 0.30000000001]]


@pytest.mark.parametrize(
    ("function", "values", "dtype", "tolerance"),
    [
        (in_f64, FRACTIONS, torch.float64, 1e-13),
        (in_integers, [2**40 + 1, 2**40, -(2**40) - 2, 7], torch.int64, 0),
        (in_integers, [2**24 + 1, 2**24, -(2**24) - 2, 7], torch.int32, 0),
        (in_f32, FRACTIONS, torch.float32, 5e-7),
        (in_16_bits, FRACTIONS, torch.float16, 0),
        (in_16_bits, FRACTIONS, torch.bfloat16, 0),
    ],
    ids=["f64", "i64", "i32", "f32", "f16", "bf16"],
)
def test_python_numbers_are_those_of_eager_code(function, values, dtype, tolerance):
    x = torch.tensor(values, dtype=dtype)
    found = accelerated(function)(x)
    torch.testing.assert_close(found, function(x), rtol=tolerance, atol=0, equal_nan=True)


def test_atan2_of_zeros_and_infinities():
    values = torch.tensor([0.0, -0.0, 2, -2, math.inf, -math.inf, math.nan])
    y, x = (grid.contiguous() for grid in torch.meshgrid(values, values, indexing="ij"))
    found = accelerated(lambda y, x: torch.atan2(y, x))(y, x)
    torch.testing.assert_close(found, torch.atan2(y, x), rtol=5e-7, atol=0, equal_nan=True)


def test_changing_number_and_compiled_module_keep_f64():
    x, fast = torch.ones(1, dtype=torch.float64), accelerated(lambda x, factor: x * factor)
    for factor in [0.1, 1e300, 0.1 + 1e-12]:
        assert fast(x, factor).item() == factor
    assert tilewright.compile(as_module(lambda x: x * 0.1), x, device="host")(x).item() == 0.1


@pytest.mark.parametrize("function", [lambda x: x.var(correction=0.1), lambda x: x * x[0].item()])
def test_number_that_would_be_rounded_is_refused(function):
    with pytest.raises(tilewright.InputError, match="f32"):
        tilewright.compile(as_module(function), torch.ones(3, dtype=torch.float64))


def test_numbers_in_and_out():
    def scale(x, factor):
        return x * factor, x.shape[0] * 2

    fast = accelerated(scale)
    for rows, factor in [(2, 0.5), (3, 1.5), (4, 2.5)]:
        found, count = fast(torch.ones(rows), factor)
        assert (found.tolist(), count) == ([factor] * rows, 2 * rows)


def test_gradients_of_a_net_in_eval_mode():
    net, x = block(), torch.randn(1, 3, 8, 8)
    (expected,) = torch.autograd.grad(net(x).sum(), net[0].weight)
    accelerated(net)(x).sum().backward()
    assert_matches(net[0].weight.grad, expected)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: torch.linalg.svdvals(x) + 1, "svd"),
        (lambda x: x.add_(1) * 2, "changes an input"),
        (lambda x: x[0], "view"),
        (lambda x: (x + 1).t().as_strided((2,), (1,)), "as_strided"),
        (lambda x: torch.polar(x, x), "complex"),
    ],
)
def test_graph_that_cannot_be_compiled_runs_eagerly_with_one_warning(function, reason):
    fast = accelerated(function)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            x = torch.randn(3, 3)
            copy = x.clone()
            assert_matches(fast(x), function(copy))
            assert torch.equal(x, copy)
    (warning,) = [w for w in caught if w.category is tilewright.TilewrightWarning]
    assert reason in str(warning.message)


def test_one_example_for_two_inputs_and_a_module_with_a_state():
    class Difference(nn.Module):
        def forward(self, a, b):
            return {"outer": {"inner": a.relu_() - 2 * b}}

    x = -torch.ones(1)
    for examples in [(x, x), {"b": x, "a": x}]:
        model = tilewright.compile(Difference(), examples)
        assert model.run([[10], [1]])["outer.inner"] == 8
    assert x == -1

    counter = nn.Module()
    counter.register_buffer("count", torch.zeros(1))
    counter.forward = lambda x: x + counter.count.add_(1)
    with pytest.raises(tilewright.InputError, match="changes a buffer"):
        tilewright.compile(counter, x)
    assert counter.count == 0


def test_strides_and_higher_gradients_are_those_of_eager_code():
    x = torch.full((2, 3), 2.0, requires_grad=True)
    cube, detached = accelerated(lambda a, b: ((a * b).t(), a.detach() + 1))(x, x * x)
    assert (cube.stride(), detached.requires_grad) == ((1, 3), False)
    (slope,) = torch.autograd.grad(cube.sum(), x, create_graph=True)
    (curvature,) = torch.autograd.grad(slope.sum(), x)
    assert (slope[0, 0], curvature[0, 0]) == (12, 12)


def test_tangents_are_those_of_eager_code():
    def function(x):
        return x.sin() * 2

    x, fast = torch.randn(5), accelerated(function)
    fast(x)
    with forward_ad.dual_level():
        found = forward_ad.unpack_dual(fast(forward_ad.make_dual(x, torch.ones(5))))
        torch.testing.assert_close(fast(x), function(x))
    torch.testing.assert_close(tuple(found), (function(x), 2 * x.cos()))


def test_code_that_a_graph_does_not_show_is_never_cached():
    for factor in [2, 3]:
        torch.compiler.reset()
        helper = torch.compiler.allow_in_graph(lambda x, factor=factor: x * factor)
        assert accelerated(lambda x, helper=helper: helper(x) + 1)(torch.ones(1)) == factor + 1


def test_keras_on_pytorch(monkeypatch, run_snippet):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    names = run_snippet("Keras")
    assert_matches(names["features"], names["net"](np.ones((5, 8, 8, 3))))
    keras = names["keras"]
    net = keras.Sequential([keras.Input((2,)), keras.layers.Lambda(lambda x: x / (x + 1e-9))])
    assert tilewright.compile(net, device="host")([[0, 2]]).tolist() == [[0, 1]]


@pytest.mark.full
@torch.no_grad()
def test_resnet50():
    import timm

    net, x = (
        timm.create_model("resnet50.a1_in1k", pretrained=True).eval(),
        torch.randn(1, 3, 224, 224),
    )
    assert_matches(tilewright.compile(net, x)(x), net(x))
    assert_matches(torch.compile(net, backend="tilewright")(x), net(x))


@pytest.mark.full
@torch.no_grad()
def test_bert():
    from transformers import AutoModel, AutoTokenizer

    name = "google-bert/bert-base-uncased"
    net, tokenizer = AutoModel.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    tokens = tokenizer(
        ["A short one.", "This one is a little longer."], padding=True, return_tensors="pt"
    )
    expected = net(**tokens)
    for found in [
        tilewright.compile(net, tokens)(**tokens),
        torch.compile(net, backend="tilewright")(**tokens),
    ]:
        for output in ["last_hidden_state", "pooler_output"]:
            assert_matches(found[output], expected[output])


@pytest.mark.full
def test_generated_text_equals_that_of_transformers():
    example = runpy.run_path(ROOT / "docs/examples/generate_text.py")
    tokenizer = example["AutoTokenizer"].from_pretrained(example["REPOSITORY"])
    net = example["AutoModelForCausalLM"].from_pretrained(example["REPOSITORY"])
    prompt = "The history of the bicycle begins"
    (tokens,) = net.generate(
        **tokenizer(prompt, return_tensors="pt"), max_new_tokens=30, do_sample=False
    )
    assert example["generate"](prompt, 30) == tokenizer.decode(tokens)


@pytest.mark.full
def test_sentence_similarity(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["sentence_similarity.py"])
    runpy.run_path(ROOT / "docs/examples/sentence_similarity.py")
    lines = capsys.readouterr().out.splitlines()
    assert "kitten" in lines[1]
    assert "Interest" in lines[-1]


@pytest.mark.full
def test_what_one_example_speaks_the_other_hears():
    sentence = "We walk along the river every morning."
    example("speak")["speak"](sentence, Path("speech.wav"))
    assert example("transcribe")["transcribe"]("speech.wav") == sentence


@pytest.mark.full
@pytest.mark.parametrize("maker", ["optimum", "builder-4bit"])
def test_the_chat_example_remembers_the_talk(maker):
    name = f"smollm2-{maker}"
    # Optimum's file refuses the inputs that a self-check makes up.
    with pytest.warns(match="no self-check") if maker == "optimum" else nullcontext():
        chat = example("chat")["Chat"](models.locate(name), models.LANGUAGE_MODELS[name].source)
    assert "Paris" in "".join(chat.answer("What is the capital of France?"))
    assert "Rome" in "".join(chat.answer("And that of Italy?"))

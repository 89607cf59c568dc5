"""ATen's operators and their gradients, under torch.compile, against eager PyTorch in f64."""

import random
from functools import partial

import pytest
import torch
from torch.nn import functional as f

import tilewright

pytestmark = pytest.mark.filterwarnings("error::tilewright.TilewrightWarning")
LABELS = torch.tensor([2, 0, -100, 4, 2, 1])
ROWS = torch.tensor([[0, 3, 3], [1, 0, 4]])
HIDDEN = torch.tensor([[True] * 6, *torch.eye(6).bool().tolist()])[:5]


def attend(**options):
    return partial(f.scaled_dot_product_attention, **options)


def batch_norm(x, scale, shift, training):
    mean, variance = torch.zeros_like(scale).detach(), torch.ones_like(scale).detach() * 2
    return f.batch_norm(x, mean, variance, scale, shift, training), mean, variance


def written_into(x, y):
    x = x.clone()
    x[1:4:2] = y
    x[0] = y[1] * 2
    x[:, -1] += 1
    return x


# Each case is a function, and the shapes of its arguments.
CASES = {
    "activations": [
        *(
            (g, (5, 7))
            for g in (f.relu, f.relu6, f.gelu, f.silu, f.elu, f.selu, f.mish, f.softplus)
        ),
        *(
            (g, (5, 7))
            for g in (f.hardswish, f.hardsigmoid, f.leaky_relu, f.logsigmoid, torch.tanh)
        ),
        (partial(f.gelu, approximate="tanh"), (5, 7)),
        (f.glu, (5, 8)),
        (f.prelu, (2, 3, 4), (3,)),
    ],
    "arithmetic": [
        (
            lambda a, b: (
                a + b,
                a - 2 * b,
                a * b,
                a / (b * b + 1),
                1 - a,
                torch.add(a, b, alpha=3),
            ),
            (3, 1, 4),
            (5, 1),
        ),
        (
            lambda a: (
                a**2,
                a**3,
                a.abs() ** 1.5,
                2**a,
                (a * a + 1).rsqrt(),
                (a * 1e-6).log1p() * 1e6,
            ),
            (9,),
        ),
        (
            lambda a, b: (
                a.maximum(b),
                a.clamp(-0.5, 0.3),
                a.clamp(min=0),
                a.where(a > b, b.sin()),
            ),
            (9,),
            (9,),
        ),
        (lambda a: a * (torch.arange(3, 17, 2) // 3 % 2) + a.masked_fill(a < 0, 2).tril(), (7, 7)),
        (lambda a, b: a * b, (), (3,)),
    ],
    "shapes": [
        (lambda a: (a[1:, ::2] * 2, a[-1] * 2, a[:, -3:-1, None] * 2, a.flip(0, 1) + 1), (4, 7)),
        (
            lambda a: [part * n for n, part in enumerate([*a.split([1, 4, 2], 1), *a.unbind()])],
            (2, 7),
        ),
        (
            lambda a, b: (torch.cat([a, b, a], -1), torch.stack([a, a * 2], 1), a.repeat(2, 1, 3)),
            (3, 2),
            (3, 4),
        ),
        (
            lambda a: (f.pad(a, (1, -2, 0, 3), value=2), a.roll(2, 1), a.t().reshape(2, -1) * 2),
            (4, 5),
        ),
        (
            lambda a: (f.pad(a, (1, 2, 2, 0), "reflect"), f.interpolate(a, scale_factor=2.0)),
            (1, 2, 4, 5),
        ),
        (
            lambda a: (f.interpolate(a, (7, 6), mode="bilinear"), f.pixel_shuffle(a, 2) * 2),
            (1, 4, 4, 5),
        ),
        (written_into, (5, 3), (2, 3)),
        (lambda a: f.adaptive_avg_pool2d(a.permute(0, 3, 1, 2) * 2, 1) * 3, (2, 4, 5, 3)),
        (lambda a: (a * 2).t().as_strided((2, 3), (1, 2), 1) * 3, (4, 5)),
    ],
    "reductions": [
        (
            lambda a: (a.sum(), a.mean((0, 2)), a.sum(-1, True), a.var(1), a.std(), a.norm()),
            (3, 4, 5),
        ),
        (
            lambda a: (*torch.var_mean(a, (0, 2), correction=0), a.abs().log10(), a * a[:0].any()),
            (3, 4, 5),
        ),
        (lambda a: (a.amax(1), a.max(), a.min(2).values, a.logsumexp(0), a.cumsum(1)), (3, 4, 5)),
        (
            lambda a: (a.softmax(1), a.log_softmax(0), f.normalize(a), a * a.argmax(1, True)),
            (3, 4, 5),
        ),
    ],
    "lookups": [
        (lambda a: (f.embedding(ROWS, a), f.embedding(ROWS, a, padding_idx=3)), (5, 4)),
        (lambda a: (a.gather(1, ROWS), a.index_select(1, ROWS[0]), a[:, ROWS - 2]), (2, 5)),
        (lambda a: (a[ROWS, :, ROWS[0] - 1], a[:, ROWS[0], ROWS[1]]), (5, 5, 5)),
        (lambda a, b: (a.scatter_add(1, ROWS, b), a.index_add(1, ROWS[0], b)), (2, 5), (2, 3)),
    ],
    "losses": [
        *(
            (partial(f.cross_entropy, target=LABELS, reduction=r), (6, 5))
            for r in ("none", "sum", "mean")
        ),
        (
            lambda a, w: f.cross_entropy(a, LABELS, w.detach().abs(), label_smoothing=0.1),
            (6, 5),
            (5,),
        ),
        (
            lambda a: (f.cross_entropy(a, ROWS[None]), f.cross_entropy(a[0, :, 0, 0], LABELS[0])),
            (1, 5, 2, 3),
        ),
        (lambda a, b: (f.mse_loss(a, b), f.l1_loss(a, b), f.smooth_l1_loss(a, b)), (6,), (6,)),
        (lambda a, b: f.binary_cross_entropy_with_logits(a, b.sigmoid()), (6,), (6,)),
    ],
    "norms": [
        *(
            (partial(batch_norm, training=t), s, (3,), (3,))
            for t in (True, False)
            for s in [(6, 3), (2, 3, 4, 5)]
        ),
        (lambda a: (f.batch_norm(a, None, None, training=True), f.instance_norm(a)), (2, 3, 7)),
        (
            lambda a, w, b: (f.layer_norm(a, (4, 5), w, b), f.layer_norm(a, (5,))),
            (3, 4, 5),
            (4, 5),
            (4, 5),
        ),
        (lambda a, w, b: (f.group_norm(a, 2, w, b), f.group_norm(a, 3)), (2, 6, 5), (6,), (6,)),
        (lambda a, w: f.rms_norm(a, (5,), w, 1e-5), (3, 5), (5,)),
    ],
    "products": [
        (f.linear, (2, 9, 5), (96, 5), (96,)),
        (
            lambda a, b: (a @ b, a[0] @ b[0, :, 0], torch.einsum("bij,bjk->ik", a, b)),
            (2, 3, 4),
            (2, 4, 5),
        ),
        (lambda c, a, b: torch.addmm(c, a, b, beta=0.5, alpha=2), (5,), (3, 4), (4, 5)),
    ],
    "attention": [
        (attend(), (2, 3, 5, 8), (2, 3, 6, 8), (2, 3, 6, 8)),
        (attend(is_causal=True, scale=0.3), (1, 2, 7, 8), (1, 2, 7, 8), (1, 2, 7, 8)),
        (attend(attn_mask=~HIDDEN), (1, 2, 5, 8), (1, 2, 6, 8), (1, 2, 6, 8)),
        (attend(enable_gqa=True), (1, 4, 5, 8), (1, 2, 6, 8), (1, 2, 6, 8)),
        (f.scaled_dot_product_attention, (1, 2, 5, 8), (1, 2, 6, 8), (1, 2, 6, 8), (5, 6)),
    ],
    "pools": [
        (lambda a: (f.max_pool2d(a, 3, 2, 1), f.max_pool2d(a, 2, ceil_mode=True)), (2, 3, 7, 8)),
        (lambda a: (f.max_pool2d(a.relu(), (2, 3), 1, dilation=2), f.max_pool1d(a, 2)), (3, 7, 8)),
        (
            lambda a: (f.avg_pool2d(a, 3, 2, 1, True, False), f.avg_pool2d(a, 2, ceil_mode=True)),
            (2, 3, 7, 8),
        ),
        (lambda a: (f.avg_pool2d(a, 3, 1, 1), f.adaptive_avg_pool2d(a, 1)), (2, 3, 6, 6)),
        (lambda a: (f.adaptive_avg_pool2d(a, 3), f.adaptive_avg_pool2d(a, (4, 7))), (2, 3, 6, 6)),
    ],
}


def random_convolution(seed):
    pick = random.Random(seed).choice
    rank, groups, transposes = pick([1, 2, 2, 2, 3]), pick([1, 1, 2, 3]), pick([False, False, True])
    choices = {"stride": [1, 1, 2, 3], "padding": [0, 1, 3], "dilation": [1, 1, 2]}
    options = {name: [pick(sizes) for _ in range(rank)] for name, sizes in choices.items()}
    inputs, features = groups * pick([1, 2, 32]), groups * pick([1, 3, 64])
    taps = [pick([1, 2, 3]) for _ in range(rank)]
    weights = (features, inputs // groups, *taps)
    if transposes:
        options["output_padding"] = [pick(range(stride)) for stride in options["stride"]]
        weights = (inputs, features // groups, *taps)
    function = getattr(f, f"conv{'_transpose' * transposes}{rank}d")
    image = (2, inputs, *(pick([7, 8, 9]) for _ in range(rank)))
    return partial(function, groups=groups, **options), image, weights, (features,)


def results_and_gradients(run, arguments):
    leaves = [[x.clone().requires_grad_() for x in own] for own in arguments]
    results, noise = run(leaves), torch.Generator().manual_seed(1)
    learning = [result for result in results if result.requires_grad]
    seeds = [torch.randn(r.shape, generator=noise).to(r.dtype) for r in learning]
    flat = [x for own in leaves for x in own]
    return [*results, *torch.autograd.grad(learning, flat, seeds, materialize_grads=True)]


def check(cases, device):
    """All in one graph, which compiles sooner than one for each."""

    def run(leaves):
        found = [case[0](*own) for case, own in zip(cases, leaves, strict=True)]
        return [r for own in found for r in ([own] if torch.is_tensor(own) else own)]

    def run_and_count(leaves):
        # With this effect, the graph is for training from its first call on.
        calls.add_(1)
        return run(leaves)

    torch.compiler.reset()
    torch.manual_seed(0)
    calls = torch.zeros(())
    arguments = [[torch.randn(shape) for shape in case[1:]] for case in cases]
    fast = torch.compile(
        run_and_count, backend="tilewright", fullgraph=True, options={"device": device}
    )
    found = results_and_gradients(fast, arguments)
    exact = results_and_gradients(run, [[x.double() for x in own] for own in arguments])
    for number, (ours, theirs) in enumerate(zip(found, exact, strict=True)):
        typical = theirs.square().mean().sqrt().item()
        named = partial("{}: {}".format, number)
        torch.testing.assert_close(ours.double(), theirs, rtol=2e-5, atol=2e-5 * typical, msg=named)
    assert calls == 1


DEVICES = ["host", *(pytest.param(d, marks=pytest.mark.full) for d in ("opencl:0", "vulkan:0"))]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", CASES)
def test_results_and_gradients(family, device):
    check(CASES[family], device)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "first", [0, *(pytest.param(n, marks=pytest.mark.full) for n in (12, 24, 36))]
)
def test_random_convolutions(first, device):
    check([random_convolution(seed) for seed in range(first, first + 12)], device)


def test_backward_graph_that_runs_eagerly_gets_the_strides_that_it_expects():
    def run(x, weights):
        return f.layer_norm(f.conv2d(f.pad(x, (1, 1, 1, 1), "replicate"), weights), (6,))

    with pytest.warns(tilewright.TilewrightWarning, match="replication_pad2d_backward"):
        check([(run, (2, 3, 6, 6), (4, 3, 3, 3))], "host")

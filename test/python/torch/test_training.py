"""Training, in an ordinary loop under torch.compile and in whole steps, against eager PyTorch."""

import copy
import gc
import io
import os
import runpy
import subprocess
import sys
import weakref
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
import torch
from torch import nn, optim
from torch.nn import functional

import tilewright
from benchmark import learners
from bootstrap.folders import BUILD, ROOT
from gpu_lab import training as lab_training
from gpu_lab.kit import Kit
from tilewright import _command

pytestmark = pytest.mark.filterwarnings("error::tilewright.TilewrightWarning")
loss = learners.loss
DEVICES = ["host", "opencl:0", "vulkan:0"]
whole_steps = partial(tilewright.training, device="host", progress=False)


@pytest.fixture(autouse=True)
def _fresh_dynamo():
    torch.compiler.reset()
    torch.manual_seed(0)


@pytest.fixture
def compilations(monkeypatch):
    calls, execute = [], _command.execute
    monkeypatch.setattr(_command, "execute", lambda *a, **k: calls.append(a) or execute(*a, **k))
    return calls


def small_cnn(dropout=0.0):
    first = [
        nn.Conv2d(3, 8, 3, padding=1, bias=False),
        nn.BatchNorm2d(8),
        nn.GELU(),
        nn.MaxPool2d(2),
    ]
    return nn.Sequential(*first, nn.Flatten(), nn.Dropout(dropout), nn.Linear(72, 5))


def small_mlp():
    return nn.Sequential(nn.Flatten(), nn.Linear(108, 16), nn.Tanh(), nn.Linear(16, 5))


def batches(*sizes):
    noise = torch.Generator().manual_seed(1)
    return [
        (torch.randn(n, 3, 6, 6, generator=noise), torch.randint(5, (n,), generator=noise))
        for n in sizes
    ]


@contextmanager
def ordinary_steps(net, loss, optimizer, clip=None, device=None):
    """Eager, unless a device is given."""
    options = {"device": device, "progress": False}
    forward = torch.compile(net, backend="tilewright", options=options) if device else net

    def step(x, y):
        optimizer.zero_grad()
        (value := loss(forward(x), y)).backward()
        if clip:
            nn.utils.clip_grad_norm_([p for g in optimizer.param_groups for p in g["params"]], clip)
        optimizer.step()
        return value.detach()

    yield step


ROUTES = {"compiled": ordinary_steps, "whole": whole_steps}


def train(route, net, make_optimizer, data, schedule=None, **options):
    """On a copy of the net. Returns all that the training changes."""
    net = copy.deepcopy(net)
    optimizer = make_optimizer(net.parameters())
    scheduler, losses = schedule and schedule(optimizer), []
    with route(net, loss, optimizer, **options) as step:
        for x, y in data:
            losses.append(step(x, y))
            if scheduler:
                scheduler.step()
    return torch.stack(losses), net.state_dict(), optimizer.state_dict()["state"]


assert_alike = partial(torch.testing.assert_close, rtol=1e-4, atol=1e-5)
assert_same = partial(torch.testing.assert_close, rtol=0, atol=0)
descent = partial(optim.SGD, lr=0.05, momentum=0.9)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("route", ROUTES)
def test_training_follows_eager_pytorch(route, device):
    net, data = small_cnn(), batches(*[8] * 5)
    found = train(ROUTES[route], net, descent, data, device=device)
    assert_alike(found, train(ordinary_steps, net, descent, data))


def test_documented_example(run_snippet):
    assert len(run_snippet("Whole steps", "training")["losses"]) == 50


def in_groups(parameters):
    first, *others = parameters
    return optim.AdamW([{"params": first, "lr": 0.03, "weight_decay": 0}, {"params": others[1:]}])


@pytest.mark.filterwarnings("error:Detected call of")
@pytest.mark.parametrize(
    "make",
    [
        partial(optim.SGD, lr=0.1, weight_decay=0.1, maximize=True),
        partial(descent, nesterov=True, weight_decay=0.1),
        partial(descent, dampening=0.5),
        partial(optim.Adam, weight_decay=0.1, amsgrad=True, betas=(0.8, 0.5)),
        partial(optim.AdamW, weight_decay=0.5, eps=1e-3),
        in_groups,
    ],
)
def test_optimizers_with_a_scheduler_clipping_and_a_smaller_batch(make, compilations):
    net, data = small_mlp(), batches(8, 8, 8, 3, 8, 8, 8, 3)
    moves = make(net.parameters()).defaults.get("momentum") != 0
    schedule = partial(
        optim.lr_scheduler.OneCycleLR, max_lr=0.02, total_steps=9, cycle_momentum=moves
    )
    found, expected = (
        train(r, net, make, data, schedule, clip=1.5) for r in (whole_steps, ordinary_steps)
    )
    assert_alike(found, expected)
    assert len(compilations) == 2


def test_changed_weights_compile_nothing(compilations):
    """With no batch norm or dropout, only the first gradient shows that it is being trained."""
    net, data = small_mlp(), batches(*[8] * 6)
    found = train(ordinary_steps, net, descent, data, device="host")
    assert_alike(found, train(ordinary_steps, net, descent, data))
    assert len(compilations) == 3


def test_step_keeps_no_tensor_until_a_collection():
    fast = torch.compile(small_mlp(), backend="tilewright", options={"device": "host"})
    fast(torch.ones(8, 108)).sum().backward()
    gc.disable()
    try:
        x = torch.ones(8, 108)
        seen = weakref.ref(x.untyped_storage())
        fast(x).sum().backward()
        del x
        assert seen() is None
    finally:
        gc.enable()


def test_gradients_of_gradients_and_a_second_backward_pass():
    net, ((x, _),) = small_mlp(), batches(4)

    def gradients(forward):
        found = []
        for _ in range(2):
            value = forward(x.requires_grad_()).square().sum()
            found += [torch.autograd.grad(value, x, retain_graph=True) for _ in range(2)]
            (slope,) = torch.autograd.grad(value, x, create_graph=True)
            found += torch.autograd.grad(slope.square().sum(), net[1].weight)
        return found

    assert_alike(
        gradients(torch.compile(net, backend="tilewright", options={"device": "host"})),
        gradients(net),
    )


@pytest.mark.parametrize("route", ROUTES)
def test_dropout_follows_the_seed_and_resuming_changes_nothing(route):
    def run(data, saved=None):
        torch.manual_seed(0)
        net = small_cnn(dropout=0.3)
        optimizer = optim.Adam(net.parameters(), 0.01)
        if saved:
            weights, state, generator = torch.load(io.BytesIO(saved))
            net.load_state_dict(weights)
            optimizer.load_state_dict(state)
            torch.set_rng_state(generator)
        with ROUTES[route](net, loss, optimizer, device="host") as step:
            losses = [step(x, y).item() for x, y in data]
            torch.save(
                (net.state_dict(), optimizer.state_dict(), torch.get_rng_state()),
                file := io.BytesIO(),
            )
        return losses, net.state_dict(), file.getvalue()

    data = batches(*[8] * 6)
    whole, first = run(data), run(data[:3])
    second = run(data[3:], first[2])
    assert first[0] + second[0] == whole[0]
    assert_same(second[1], whole[1])


def test_dropout_masks_differ_and_the_gradient_has_the_same():
    x = torch.ones(100, 100, requires_grad=True)
    fast = torch.compile(
        lambda x: [functional.dropout(x, 0.25) for _ in "ab"], backend="tilewright"
    )
    (first, second), (third, _) = fast(x), fast(x)
    assert_same(torch.autograd.grad(first.sum(), x)[0], first.detach())
    assert first.unique().tolist() == pytest.approx([0, 4 / 3])
    for other in (second, third):
        assert ((first == 0) & (other == 0)).float().mean() == pytest.approx(1 / 16, abs=0.01)


READINGS = {
    "a parameter": lambda net, optimizer: net[0].weight.clone(),
    "its data": lambda net, optimizer: net[0].weight.data.numpy().copy(),
    "a buffer": lambda net, optimizer: net[1].running_var * 1,
    "a list": lambda net, optimizer: torch.cat([net[1].weight, net[1].bias]),
    "a call": lambda net, optimizer: net(torch.ones(2, 3, 6, 6).cumsum(0)),
    "a copy": lambda net, optimizer: copy.deepcopy(net).state_dict(),
    "a count": lambda net, optimizer: optimizer.state[net[1].bias]["step"].item(),
    "the state": lambda net, optimizer: copy.deepcopy(optimizer.state_dict()["state"]),
    "a write": lambda net, optimizer: nn.init.ones_(net[1].weight).clone(),
    "a new tensor": lambda net, optimizer: setattr(net[1], "running_mean", torch.ones(8)),
    "freezing": lambda net, optimizer: net[0].weight.requires_grad_(False).clone(),
    "eval": lambda net, optimizer: net.eval().training,
}


def test_net_and_optimizer_may_be_used_between_steps():
    def run(route):
        torch.manual_seed(0)
        net, seen = small_cnn(), {}
        net.spare = nn.Parameter(torch.ones(3))
        optimizer = optim.AdamW(net.parameters(), 0.01)
        with route(net, loss, optimizer) as step:
            for (name, read), batch in zip(READINGS.items(), batches(*[8] * 12), strict=True):
                seen[name] = step(*batch), step(*batch), read(net, optimizer)
            seen["last"] = step(*batch)
        assert {type(tensor) for tensor in net.parameters()} == {nn.Parameter}
        return seen, net.state_dict(), optimizer.state_dict()["state"]

    assert_alike(run(whole_steps), run(ordinary_steps))


@pytest.mark.parametrize("route", ROUTES)
def test_bad_label_is_an_error_that_loses_nothing(route):
    net, (first, second) = small_mlp(), batches(4, 4)
    expected = train(ordinary_steps, net, descent, [first, second])[1]
    with ROUTES[route](net, loss, descent(net.parameters()), device="host") as step:
        for batch in (first, second):
            for label in (5, -1):
                with pytest.raises((IndexError, tilewright.InputError)):
                    step(batch[0], torch.tensor([0, label, 0, 0]))
            step(*batch)
    assert_alike(net.state_dict(), expected)


class Unusual(nn.Module):
    """With a layer that comes twice, a follower of it, a plain tensor and a lazy one."""

    def __init__(self):
        super().__init__()
        shared = nn.Linear(5, 5)
        self.body = nn.Sequential(small_mlp(), shared, nn.Tanh(), shared)
        self.follower = nn.Linear(5, 5).requires_grad_(False)
        self.offset, self.ramp, self.gain = torch.ones(5), None, 1.0

    def forward(self, x):
        if self.ramp is None:
            self.ramp = torch.arange(5.0)
        own = self.follower.weight
        own.data = own.data * 0.9 + self.body[1].weight.data * 0.1
        self.offset = self.offset * 0.5
        return self.follower(self.body(x)) * self.gain + self.offset * self.ramp


def test_nets_and_losses_of_unusual_make():
    def run(route):
        torch.manual_seed(0)
        net, weighted = Unusual(), nn.CrossEntropyLoss(torch.rand(5))
        weighted.register_forward_hook(lambda *call: call[2] + net.body[1].weight.square().sum())
        with route(net, weighted, descent(net.body.parameters())) as step:
            losses = []
            for x, y in batches(4, 4, 4):
                losses += [step(x, y.numpy() if route is whole_steps else y), step(x, y)]
                net.gain = 2.0
        return losses, net.state_dict(), net.offset, net(x)

    assert_alike(run(whole_steps), run(ordinary_steps))


def test_compiled_net_may_be_called_between_whole_steps():
    net, data = small_mlp(), batches(4, 4)
    fast = torch.compile(net, backend="eager")
    with whole_steps(net, loss, descent(net.parameters())) as step:
        for x, y in data:
            step(x, y)
            assert_same(fast(x), net(x))


def test_graph_that_returns_a_view_trains():
    x = torch.randn(3, 4, requires_grad=True)
    whole, part = torch.compile(lambda x: ((h := x.sin()), h[:, 0]), backend="tilewright")(x)
    (whole.sum() + part.sum()).backward()
    assert_alike(x.grad, x.detach().cos() * torch.tensor([2, 1, 1, 1]))


def test_what_cannot_be_a_whole_step_is_refused():
    net, (batch,) = small_mlp(), batches(2)
    for optimizer, complaint in [
        (optim.RMSprop(net.parameters()), "RMSprop"),
        (descent(small_mlp().parameters()), "not the net's"),
    ]:
        with (
            pytest.raises(tilewright.UsageError, match=complaint),
            whole_steps(net, loss, optimizer),
        ):
            pass
    for function, complaint in [
        (partial(functional.cross_entropy, reduction="none"), "one number"),
        (lambda scores, y: torch.linalg.svdvals(scores).sum(), "svd"),
        (lambda scores, y: scores.sum() * (2 if y[0] > 1 else 1), "cannot be traced"),
        (lambda scores, y: (scores * batch[0][0, 0, 0, :5]).sum(), "neither in the batch"),
    ]:
        with (
            whole_steps(net, function, descent(net.parameters())) as step,
            pytest.raises(tilewright.InputError, match=complaint),
        ):
            step(*batch)
    with pytest.raises(tilewright.UsageError, match="ended"):
        step(*batch)
    with whole_steps(net, loss, descent(net.parameters())) as step:
        net[1].weight.register_hook(torch.zeros_like)
        with pytest.raises(tilewright.UsageError, match="hooks"):
            step(*batch)


@pytest.mark.parametrize("size", [1e-6, 1e3])
def test_f16_scales_the_loss(size):
    """Unscaled, the first size's gradients would vanish. The second overflows the first scale."""
    net, data = small_cnn(), batches(*[8] * 3)
    # Rounding would change which element of a window is the largest.
    net[3] = nn.AvgPool2d(2)
    nets = [copy.deepcopy(net) for _ in range(2)]
    for route, own in zip(
        (partial(whole_steps, precision="f16"), ordinary_steps), nets, strict=True
    ):
        optimizer = optim.SGD(own.parameters(), 0.05 / size)
        with route(own, lambda *pair: loss(*pair) * size, optimizer) as step:
            for batch in data:
                step(*batch)
        if own is nets[0]:
            assert (optimizer.state_dict()["param_groups"][0]["loss_scale"][0] < 2**16) == (
                size > 1
            )
    for start, found, expected in zip(*(own.parameters() for own in (net, *nets)), strict=True):
        assert 0 < (found - expected).norm() < 0.005 * (expected - start).norm()


def test_driver_that_computes_wrongly_is_found_out():
    script = f"""if True:
        import sys
        sys.path[:0] = {sys.path}
        from test_training import *
        train(whole_steps, small_mlp(), descent, batches(4), device="opencl:0")
    """
    probe = {"PROBE": "zeros", "OPENCL_LAYERS": str(BUILD / "probes/libopencl-faults.so")}
    result = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | probe, capture_output=True
    )
    assert b"DeviceError" in result.stderr
    assert b"than the host" in result.stderr


def test_two_processes_end_with_the_weights_of_one():
    Path("two.py").write_text(f"""if True:
        import sys, torch, tilewright
        sys.path[:0] = {sys.path}
        from test_training import *
        torch.distributed.init_process_group("gloo")
        torch.manual_seed(0)
        net, rank = small_mlp(), torch.distributed.get_rank()
        for name, route in ROUTES.items():
            own = copy.deepcopy(net)
            shared = nn.parallel.DistributedDataParallel(own)
            with route(shared, loss, descent(own.parameters()), clip=1.5, device="host") as step:
                for x, y in batches(8, 8, 8):
                    step(x[rank::2], y[rank::2])
            torch.save(own.state_dict(), f"{{name}}{{rank}}.pt")
        torch.distributed.destroy_process_group()
    """)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    subprocess.run([*launcher, "--local-addr=127.0.0.1", "two.py"], check=True, timeout=600)
    expected = train(ordinary_steps, small_mlp(), descent, batches(8, 8, 8), clip=1.5)[1]
    for name in ROUTES:
        assert_same(torch.load(f"{name}0.pt"), torch.load(f"{name}1.pt"))
        assert_alike(torch.load(f"{name}0.pt"), expected)


def distance(found, exact):
    return (found.double() - exact).norm().item()


@pytest.mark.parametrize(
    ("name", "device"),
    [
        pytest.param(
            name, device, marks=() if (name, device) == ("gpt", "host") else pytest.mark.full
        )
        for device in DEVICES
        for name in learners.MODELS
    ],
)
def test_networks_are_as_near_to_f64_as_in_eager_pytorch(name, device):
    learner = learners.make(name, small=True)
    data = [learner.draw_batch() for _ in range(5)] * 10
    wide = [(x.double() if x.is_floating_point() else x, y) for x, y in data]

    exact_net = copy.deepcopy(learner.net).double()
    fast = torch.compile(
        learner.net, backend="tilewright", options={"device": device, "progress": False}
    )

    def errors(x, y):
        """For each parameter: ours, eager PyTorch's, and the size of the gradient."""
        wide = loss(exact_net(x.double() if x.is_floating_point() else x), y)
        exact = torch.autograd.grad(wide, list(exact_net.parameters()))
        found = (
            torch.autograd.grad(loss(net(x), y), list(learner.net.parameters()))
            for net in (fast, learner.net)
        )
        return torch.tensor(
            [
                [distance(a, right), distance(b, right), right.norm()]
                for a, b, right in zip(*found, exact, strict=True)
            ]
        )

    # An activation within a rounding of a ReLU's corner moves the gradients by 1e-3, in either
    # engine, and in most batches of MobileNetV2. A fault would show in all.
    ours, theirs, sizes = torch.stack([errors(*learner.draw_batch()) for _ in range(24)]).unbind(2)
    assert (ours.amin(0) <= 4 * theirs.amin(0) + 1e-6 * sizes.amin(0)).all()

    exact = train(ordinary_steps, exact_net, learner.make_optimizer, wide)[0]
    eager = train(ordinary_steps, learner.net, learner.make_optimizer, data)[0]
    ours = train(whole_steps, learner.net, learner.make_optimizer, data, device=device)[0]
    assert exact[-5:].mean() < 0.9 * exact[:5].mean()
    assert distance(ours, exact) <= 4 * distance(eager, exact) + 1e-5 * exact.norm()


def test_lab_holds_steps_to_eager_losses(tmp_path, monkeypatch):
    def run():
        return lab_training.train(Kit(tmp_path, tmp_path), {"address": "host"}, "gpt", True, 2)

    monkeypatch.setattr(Kit, "use_machine", lambda *_, **__: None)
    found = run()
    assert (found["faults"], list(found["tilewright"])) == ([], ["f32", "f16"])
    monkeypatch.setattr(lab_training, "eager_step", lambda _: lambda: 1.0)
    assert len(run()["faults"]) == 2


@pytest.mark.full
def test_digits_example_reaches_eager_accuracy(monkeypatch):
    example = runpy.run_path(ROOT / "docs/examples/train_digits.py")
    images, labels = example["load"]()

    def score(**options):
        """A mean: changing eager PyTorch's first weights by 1e-7 moves its count by up to 5."""
        nets = [example["train"](images[:-297], labels[:-297], s, **options) for s in range(5)]
        return sum(example["count_correct"](net, images[-297:], labels[-297:]) for net in nets) / 5

    found = [score(device="host", precision=precision) for precision in ("f32", "f16")]
    monkeypatch.setattr(tilewright, "training", ordinary_steps)
    expected = score()
    print(f"f32 and f16 read {found}, and eager PyTorch {expected}")
    # One in a hundred.
    assert min(found) >= expected - 3 > 280


@pytest.mark.full
def test_fine_tuning_example_learns():
    before, after = runpy.run_path(ROOT / "docs/examples/fine_tune.py")["fine_tune"]("host")
    print(f"{before:.2f} before, and {after:.2f} after")
    assert before < 0.5 < 0.75 < after

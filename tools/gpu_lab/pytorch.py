"""A network in PyTorch, in the ways that its users run one. Without CUDA that is on the CPU."""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
import transformers.masking_utils

from benchmark.baseline import Arrays
from benchmark.networks import Network
from benchmark.peers import Run
from benchmark.turns import take_turn

# TorchScript profiles its first runs, and then compiles.
WARM_UP_RUNS = 4
HAS_CUDA: bool = torch.cuda.is_available()
PLACE = "cuda" if HAS_CUDA else "cpu"

Rewrite = Callable[[Any], Any]


@dataclass(frozen=True)
class Mode:
    precision: str  # "f32", "tf32" or "f16".
    # Whether the launches are captured once and replayed, which takes Python out of the time.
    is_graph: bool


MODES = {
    f"{'graph' if is_graph else 'eager'} {precision}": Mode(precision, is_graph)
    for is_graph in (False, True)
    for precision in ("f32", "tf32", "f16")
    if HAS_CUDA or (precision, is_graph) == ("f32", False)
}


def rivals_of(precisions: Iterable[str]) -> dict[str, Mode]:
    """The modes that packages of these precisions race against."""
    kinds = {"f32": ["f32", "tf32"], "f16": ["f16"], "int8": ["f16"]}
    wanted = {kind for precision in precisions for kind in kinds[precision]}
    return {label: mode for label, mode in MODES.items() if mode.precision in wanted} or MODES


def describe_place() -> str:
    if not HAS_CUDA:
        return "the CPU"
    return f"{torch.cuda.get_device_name()}, with cuDNN {torch.backends.cudnn.version()}"


def choose_algorithms(mode: Mode) -> None:
    """cuDNN times its algorithms, and multiplies in TF32 only if the mode says so."""
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = mode.precision == "tf32"
    torch.backends.cuda.matmul.allow_tf32 = mode.precision == "tf32"


@contextmanager
def settings(mode: Mode) -> Iterator[None]:
    choose_algorithms(mode)
    with torch.no_grad():
        yield


def is_convolutional(network: Network) -> bool:
    return any(isinstance(part, torch.nn.BatchNorm2d) for part in network.module.modules())


def on_device(
    network: Network, mode: Mode, inputs: list[torch.Tensor], rewrite: Rewrite | None
) -> Callable[[], Any]:
    """A call of the network on `inputs`."""
    module = copy.deepcopy(network.module).to(PLACE)
    module = module.half() if mode.precision == "f16" else module
    # Tensor cores want channels last, and cuDNN's f32 kernels want them first.
    is_channels_last = is_convolutional(network) and mode.precision != "f32"
    layout = torch.channels_last if is_channels_last else torch.preserve_format
    module = module.to(memory_format=layout) if is_channels_last else module
    dtype = next(module.parameters()).dtype

    def arguments() -> list[torch.Tensor]:
        return [x.to(dtype, memory_format=layout) if x.is_floating_point() else x for x in inputs]

    if rewrite:
        module = rewrite(torch.jit.trace(module, arguments(), check_trace=False))

    def call() -> list[torch.Tensor]:
        results = module(*arguments())
        return [y.float() for y in (results if isinstance(results, tuple) else [results])]

    return call


class Replay:
    """The launches of one call, as a CUDA graph."""

    def __init__(self, call: Callable[[], Any]) -> None:
        self._call = call  # It owns the weights that the graph reads.
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self._results = call()

    def __call__(self) -> Any:
        self._graph.replay()
        return self._results


def make_run(network: Network, mode: Mode, rewrite: Rewrite | None) -> Run:
    """A run goes from ordinary arrays on the host to others there, as Tilewright's does."""
    inputs = [x.to(PLACE, copy=True) for x in network.inputs.values()]
    with settings(mode):
        call = on_device(network, mode, inputs, rewrite)
        for _ in range(WARM_UP_RUNS):
            outputs = [y.cpu() for y in call()]
        call = Replay(call) if mode.is_graph else call
    arrays = {name: y.numpy() for name, y in zip(network.outputs, outputs, strict=True)}

    def run() -> Any:
        with nullcontext() if mode.is_graph else settings(mode):
            for resident, x in zip(inputs, network.inputs.values(), strict=True):
                resident.copy_(x, non_blocking=True)
            for y, result in zip(outputs, call(), strict=True):
                y.copy_(result)
        return arrays

    return run


def answer(network: Network) -> Arrays:
    """In eager f32. cuDNN is only loaded, as it would keep the algorithms that it timed now."""
    if HAS_CUDA:
        image = torch.zeros(1, 8, 8, 8, device=PLACE, dtype=torch.float16)
        torch.nn.functional.conv2d(image, image)
    torch.backends.cudnn.enabled = False
    try:
        return dict(make_run(network, MODES["eager f32"], None)())
    finally:
        torch.backends.cudnn.enabled = True


def prepare(network: Network, mode: Mode) -> Run:
    """A convolutional graph has batch norm folded, and cuDNN's fused kernels if they are faster."""
    # Under capture, transformers would assume packed sequences, and give up causal attention.
    transformers.masking_utils.find_packed_sequence_indices = lambda *_: None
    if not (mode.is_graph and is_convolutional(network)):
        return make_run(network, mode, None)
    rewrites = [torch.jit.freeze, torch.jit.optimize_for_inference]
    return min((make_run(network, mode, rewrite) for rewrite in rewrites), key=take_turn)

"""tinygrad on Tilewright's OpenCL device, with its beam search.

On a CPU the search takes minutes for each kernel. tinygrad keeps each result in its own cache, so
a later run goes on from there. $BEAM sets the beam's width.
"""

import os
import sys
import time
from importlib.metadata import version
from typing import Any

from benchmark.baseline import Arrays
from benchmark.peers import Job, Peer

# tinygrad reads its settings as it is imported.
BEAM = os.environ.setdefault("BEAM", "2")
os.environ["DEV"] = "CL"

from tinygrad import Device, Tensor, TinyJit  # noqa: E402
from tinygrad.codegen.opt import heuristic, search  # noqa: E402
from tinygrad.nn.onnx import OnnxRunner  # noqa: E402

UNLIMITED_SEARCH = search.beam_search


class LimitedSearch:
    """Past a deadline, kernels get what tinygrad would give them with no search."""

    def __init__(self, minutes: float) -> None:
        self.deadline = time.monotonic() + 60 * minutes
        self.kernels = self.searched = 0

    def __call__(self, kernel: Any, *arguments: object) -> Any:
        self.kernels += 1
        if time.monotonic() > self.deadline:
            return heuristic.hand_coded_optimizations(kernel)
        self.searched += 1
        return UNLIMITED_SEARCH(kernel, *arguments)


def prepare(job: Job) -> Peer:
    if (found := Device["CL"].device_name) != job.device_name:
        sys.exit(f"error: tinygrad chose {found}; show it one driver with OCL_ICD_VENDORS")
    limited = search.beam_search = LimitedSearch(job.search_minutes)
    runner = OnnxRunner(job.model)

    def forward(**inputs: Tensor) -> dict[str, Tensor]:
        return {name: tensor.realize() for name, tensor in runner(inputs).items()}

    replay = TinyJit(forward, prune=True)

    def run() -> Arrays:
        tensors = {name: Tensor(array).realize() for name, array in job.inputs.items()}
        return {name: tensor.numpy() for name, tensor in replay(**tensors).items()}

    # The first call searches, and the second records what later ones replay.
    run()
    run()
    effort = f"beam {BEAM} on {limited.searched} of {limited.kernels} kernels"
    return Peer(f"{version('tinygrad')} ({effort})", run)

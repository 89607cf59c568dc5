"""tinygrad on Tilewright's OpenCL device, with its beam search.

The search has no budget, and takes an hour or so on a CPU. tinygrad keeps each kernel's result in
its own cache, so a later run is quick. $BEAM sets the beam's width.
"""

import os
import sys
from importlib.metadata import version

from benchmark.baseline import Arrays
from benchmark.peers import Job, Run

BEAM = os.environ.setdefault("BEAM", "1")
VERSION = f"{version('tinygrad')} (beam {BEAM})"


def prepare(job: Job) -> Run:
    # tinygrad reads its settings as it is imported.
    os.environ["DEV"] = "CL"
    from tinygrad import Device, Tensor, TinyJit
    from tinygrad.nn.onnx import OnnxRunner

    if (found := Device["CL"].device_name) != job.device_name:
        sys.exit(f"error: tinygrad chose {found}; show it one driver with OCL_ICD_VENDORS")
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
    return run

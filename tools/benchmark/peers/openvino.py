"""OpenVINO on every core, set for the lowest latency, and held to f32."""

import sys

import openvino

from benchmark.baseline import Arrays
from benchmark.peak import CORES
from benchmark.peers import Job, Peer

VERSION: str = openvino.__version__.split("-")[0]


def prepare(job: Job) -> Peer | None:
    core = openvino.Core()
    try:
        model = core.read_model(job.model)
    except RuntimeError as error:
        reason = str(error).strip().splitlines()[-1]
        print(f"Skipping OpenVINO, which cannot read {job.model}: {reason}", file=sys.stderr)
        return None
    model.reshape({name: list(array.shape) for name, array in job.inputs.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_HYPER_THREADING": True,
        "INFERENCE_NUM_THREADS": CORES,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()

    def run() -> Arrays:
        results = request.infer(dict(job.inputs), share_inputs=True, share_outputs=True)
        return {name: array for port, array in results.items() for name in port.names}

    return Peer(VERSION, run)

"""CLBlast on Tilewright's OpenCL device, with the parameters that it ships, for one MatMul."""

import ctypes
import subprocess
import sys
from ctypes import byref, c_float, c_size_t, c_void_p
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from benchmark.baseline import Arrays
from benchmark.library import Port
from benchmark.peers import Job, Peer

VERSION = subprocess.getoutput("dpkg-query -W -f '${source:Upstream-Version}' libclblast1")
ROW_MAJOR, NO_TRANSPOSE = 101, 111


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    copy = Port("", array.dtype, array.shape).allocate()
    copy[...] = array
    return copy


def prepare(job: Job) -> Peer | None:
    # CLBlast must share the system's ICD loader, which has to be loaded first.
    sgemm = ctypes.CDLL("libclblast.so.1").CLBlastSgemm
    import pyopencl as cl

    graph = onnx.load(job.model).graph
    if [node.op_type for node in graph.node] != ["MatMul"]:
        return None
    (node,) = graph.node
    arrays = {w.name: aligned(numpy_helper.to_array(w)) for w in graph.initializer}
    arrays |= job.inputs
    (m, k), (_, n) = (arrays[name].shape for name in node.input)

    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    context = cl.Context([next(d for d in devices if d.name == job.device_name)])
    queue = cl.CommandQueue(context)
    # Like Tilewright, it works in the host's arrays, with no copies.
    shared = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
    product = arrays[node.output[0]] = aligned(np.zeros((m, n), np.float32))
    buffers = {name: cl.Buffer(context, shared, hostbuf=array) for name, array in arrays.items()}
    a, b, c = (
        (c_void_p(buffers[name].int_ptr), c_size_t(0), c_size_t(arrays[name].shape[1]))
        for name in (*node.input, *node.output)
    )
    shape = (ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, c_size_t(m), c_size_t(n), c_size_t(k))

    def run() -> Arrays:
        handle = c_void_p(queue.int_ptr)
        if status := sgemm(*shape, c_float(1), *a, *b, c_float(0), *c, byref(handle), None):
            sys.exit(f"error: CLBlast failed with status {status}")
        cl.enqueue_copy(queue, product, buffers[node.output[0]])
        return {node.output[0]: product}

    return Peer(VERSION, run)

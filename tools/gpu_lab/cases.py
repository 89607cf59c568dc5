"""Runs a packed case: a model, its inputs, and the answer that it must give."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_lab.kit import Facts, JobError, Kit, bare_flags

FORMATS = {"opencl": "opencl-c", "vulkan": "vulkan-spirv"}


def find_difference(found: NDArray[Any], wanted: NDArray[Any], rule: Facts) -> str | None:
    """`rule` has the relative tolerance, which is 0 for an exact answer."""
    if (found.shape, found.dtype) != (wanted.shape, wanted.dtype):
        return f"{found.dtype}{list(found.shape)}, not {wanted.dtype}{list(wanted.shape)}"
    if rule["is_bf16"]:
        found, wanted = ((x.astype(np.uint32) << 16).view(np.float32) for x in (found, wanted))
    if wanted.dtype.kind == "f":
        relative, wide = rule["tolerance"], (found.astype(float), wanted.astype(float))
        agree = np.isclose(*wide, rtol=relative, atol=relative / 100, equal_nan=True)
    else:
        agree = found == wanted
    if agree.all():
        return None
    at = int(np.argmin(agree))
    return (
        f"{agree.size - agree.sum()} of {agree.size} elements differ;"
        f" element {at} is {found.flat[at]}, not {wanted.flat[at]}"
    )


def run_case(kit: Kit, device: Facts, name: str, is_portable: bool) -> Facts:
    """Portable code is what a package for unknown machines holds."""
    folder = kit.cases / name
    case = json.loads((folder / "case.json").read_text())
    target = ["--target", device["address"]]
    if is_portable and device["api"] in FORMATS:
        target = ["--target", "generic-gpu", "--emit", FORMATS[device["api"]]]
    with TemporaryDirectory(dir=kit.work) as scratch:
        package, outputs = Path(scratch, "model.twp"), Path(scratch, "outputs.npz")
        flags = [*target, *bare_flags(device), *case["flags"], "--db=none"]
        kit.tilewright("compile", "model.onnx", "-o", package, *flags, folder=folder)

        def run(inputs: str) -> None:
            where = ["--device", device["address"], "--db=none"]
            kit.tilewright("run", package, "--inputs", folder / inputs, "-o", outputs, *where)

        faults = []
        for inputs, mention in case["refusals"].items():
            try:
                run(inputs)
                faults.append(f"{inputs} gave an answer, not an error about {mention}")
            except JobError as error:
                faults += [] if mention in str(error) else [f"{inputs}: {error}"]
        run("inputs.npz")
        with np.load(outputs) as found, np.load(folder / "expected.npz") as wanted:
            for output, rule in case["outputs"].items():
                if difference := find_difference(found[output], wanted[output], rule):
                    faults.append(f"{output}: {difference}")
    return {"cases": case["count"], "outputs": len(case["outputs"]), "faults": faults}

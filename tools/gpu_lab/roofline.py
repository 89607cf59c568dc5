"""A device's best arithmetic and bandwidth, and how near each kernel comes to them."""

import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmark.turns import take_turn
from gpu_lab.kit import Facts, Kit, bare_flags, noting, precision_flag

# The side of a product, and the floats of a sum: far more than the caches hold.
SIZES = {"gpu": (4096, 2**26), "cpu": (512, 2**24)}


def our_roof(kit: Kit, device: Facts, name: str, extent: int, figure: str) -> float:
    with TemporaryDirectory(dir=kit.work) as scratch:
        model, package = kit.cases / "roofs" / f"{name}.onnx", Path(scratch, "model.twp")
        flags = ["--target", device["address"], f"--dim=n={extent}", *bare_flags(device)]
        kit.tilewright("compile", model, "-o", package, "--db=none", precision_flag(name), *flags)
        where = ["--device", device["address"], "--db=none"]
        steps = kit.query("bench", package, *where, "--profile", "--runs=5")["profile"]
    return float(max(step[figure] for step in steps))


def pytorchs_roofs(place: str, side: int, floats: int) -> dict[str, float]:
    def rate(work: int, operation: Callable[..., object], dtype: object, *shape: int) -> float:
        a, b, result = (torch.randn(shape, dtype=dtype, device=place) for _ in range(3))
        repeats = 8

        def burst() -> None:
            for _ in range(repeats):
                operation(a, b, out=result)
            getattr(torch, place).synchronize()

        return work * repeats / take_turn(burst) / 1e9

    torch.backends.cuda.matmul.allow_tf32 = False
    types = {"f32": torch.float32} | ({"f16": torch.float16} if place == "cuda" else {})
    roofs = {
        f"{name}_gflops": rate(2 * side**3, torch.mm, dtype, side, side)
        for name, dtype in types.items()
    }
    return roofs | {"gbps": rate(12 * floats, torch.add, torch.float32, floats)}


def measure(kit: Kit, device: Facts, product: str) -> Facts:
    """A roof is the best that was seen, also from PyTorch if that runs on the same hardware."""
    side, floats = SIZES.get(device["kind"], SIZES["gpu"])
    probes = {"f32_gflops": ("f32", side, "gflops"), "f16_gflops": ("f16", side, "gflops")}
    probes["gbps"] = ("sum", floats, "gbps")
    found: dict[str, dict[str, float]] = {"tilewright": {}}
    faults: list[str] = []
    for key, probe in probes.items():
        with noting(faults, key):
            found["tilewright"][key] = our_roof(kit, device, *probe)
    if device["kind"] == "cpu":
        found["pytorch"] = pytorchs_roofs("cpu", side, floats)
    elif device["family"] == "nvidia" and torch.cuda.is_available():
        found["pytorch"] = pytorchs_roofs("cuda", side, floats)
    roofs = {key: max(each.get(key, 0) for each in found.values()) for key in probes}
    # A kernel on f16 tensors may still compute in f32.
    roofs["f16_gflops"] = max(roofs["f16_gflops"], roofs["f32_gflops"])
    if all(roofs.values()):
        Path(product).write_text(json.dumps(roofs))
    return {"roofs": roofs, "measured": found, "faults": faults}


def shares(steps: list[Facts], roofs: Facts | None, precision: str) -> list[Facts]:
    """For each kernel of a profile, its rate over the roof that it is nearer. Costliest first."""
    launches = defaultdict(list)
    for step in steps:
        launches[step["kernel"]].append(step)
    kernels = []
    for name, uses in launches.items():
        ms = sum(step["ms"] for step in uses)
        gflops, gbps = (
            sum(step[rate] * step["ms"] for step in uses) / ms if ms else 0
            for rate in ("gflops", "gbps")
        )
        kernel = {"kernel": name, "uses": len(uses), "ms": ms, "gflops": gflops, "gbps": gbps}
        kernel |= {key: uses[0][key] for key in ("summary", "schedule", "tuned")}
        if roofs:
            arithmetic, memory = gflops / roofs[f"{precision}_gflops"], gbps / roofs["gbps"]
            kernel["bound"] = "arithmetic" if arithmetic > memory else "memory"
            kernel["share_of_roofline"] = max(arithmetic, memory)
        kernels.append(kernel)
    return sorted(kernels, key=lambda kernel: -kernel["ms"])

"""What it costs to start a package: the time to load it, and the memory that it then holds."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmark.library import Session, handle, library

ATTEMPTS = 3


@dataclass(frozen=True)
class Footprint:
    load_seconds: float
    first_run_seconds: float
    resident_mib: float  # At its peak, beyond that of a process which has only opened the device.


def memory_mib(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def measure_here(device: str, package: Path) -> Footprint:
    tw = library()
    with ExitStack() as lifetime:
        lifetime.enter_context(handle(tw.tw_device_open, tw.tw_device_release, device.encode()))
        idle, start = memory_mib("VmRSS"), time.perf_counter()
        session = Session(lifetime, device, package)
        loaded = time.perf_counter()
        session.run({port.name: np.zeros(port.shape, port.dtype) for port in session.inputs})
        return Footprint(loaded - start, time.perf_counter() - loaded, memory_mib("VmHWM") - idle)


def measure(device: str, package: Path) -> Footprint:
    """The median of some new processes. The driver's cache should be warm."""
    command = [sys.executable, "-m", __name__, device, str(package)]
    found = [Footprint(**json.loads(subprocess.check_output(command))) for _ in range(ATTEMPTS)]
    return sorted(found, key=lambda footprint: footprint.load_seconds)[ATTEMPTS // 2]


if __name__ == "__main__":
    print(json.dumps(vars(measure_here(sys.argv[1], Path(sys.argv[2])))))

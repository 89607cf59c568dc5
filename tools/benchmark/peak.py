"""Measures the most f32 arithmetic that this machine's cores can do."""

import ctypes
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CORES = len(os.sched_getaffinity(0))
STEPS = 50_000_000  # About a tenth of a second.


class PeakMeter:
    def __init__(self, scratch: Path) -> None:
        library = scratch / "peak.so"
        source = Path(__file__).with_name("peak.c")
        # For some of Intel's processors Clang would halve the vectors, and run out of registers.
        flags = ["-O2", "-march=native", "-mprefer-vector-width=512", "-ffp-contract=fast"]
        flags += ["-shared", "-fPIC"]
        subprocess.run(["clang-22", *flags, str(source), "-o", str(library)], check=True)
        self._multiply_add = ctypes.CDLL(str(library)).multiplyAdd
        self._multiply_add.argtypes = [ctypes.c_long]
        self._multiply_add.restype = ctypes.c_double

    def gflops(self) -> float:
        # ctypes releases the interpreter's lock, so the threads run at once.
        with ThreadPoolExecutor(CORES) as pool:
            start = time.perf_counter()
            operations: float = sum(pool.map(self._multiply_add, [STEPS] * CORES))
            return operations / (time.perf_counter() - start) / 1e9

"""Where PoCL's threads run once the library has opened its device."""

import os
import subprocess
import sys

import pytest

from bootstrap.folders import ROOT

CORES = sorted(os.sched_getaffinity(0))
PRINT_PINNED_CORES = """
import os
from benchmark.library import find_cpu, handle, library
with handle(library().tw_device_open, library().tw_device_release, find_cpu().encode()):
    masks = [os.sched_getaffinity(int(thread)) for thread in os.listdir("/proc/self/task")]
print(sorted(min(mask) for mask in masks if len(mask) == 1))
"""


@pytest.mark.skipif(len(CORES) < 2, reason="with one core there is nothing to choose")
@pytest.mark.parametrize(("setting", "pinned"), [({}, CORES), ({"POCL_AFFINITY": "0"}, [])])
def test_each_has_a_core_unless_the_user_objects(tw, setting, pinned):
    threads = {"POCL_MAX_PTHREAD_COUNT": str(len(CORES)), "PYTHONPATH": str(ROOT / "tools")}
    command = [sys.executable, "-c", PRINT_PINNED_CORES]
    output = subprocess.check_output(command, env=tw.env | threads | setting, text=True)
    assert output.strip() == str(pinned)

"""`tilewright sweep`, on this machine's devices and on a Dask cluster of its own."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import dask
import pytest

from bootstrap.drivers import DRIVERS
from bootstrap.folders import ROOT
from command_line import BAD_USAGE, BUILD, DEVICE_FAILURE, HANG_SECONDS, assert_error
from records import query, trials, wait_for
from tilewright import UsageError
from tilewright._sweep.jobs import Job, Survey, plan_jobs
from tilewright._sweep.sites import scheduler_address

GRIDS = """\
# Six products, of which one is named twice, and a convolution in two precisions.
database = "results/lab.db"
budget = "2m"
devices = ["host"]

[[matmul]]
m = [16, 32, 48]
n = 64
k = [24, 40]

[[matmul]]
m = 16
n = 64
k = 24
budget = "10m"

[[conv]]
size = 8
channels = 4
filters = 8
precisions = ["f32", "f16"]
"""


def write_plan(tw, text: str, **options) -> Path:
    path = tw.folder / "plans/plan.toml"
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, **options)
    return path


def winners(tw, database) -> dict[str, set[str]]:
    """The keys that have one, by the API of their device."""
    devices = tw.json("db", "list", "--db", database)["devices"]
    assert len({device["api"] for device in devices}) == len(devices)
    return {d["api"]: {k["key"] for k in d["kernels"] if k["winner"]} for d in devices}


def test_dry_run_counts_each_kernel_once(tw):
    plain = tw("sweep", write_plan(tw, GRIDS), "--dry-run").stdout
    assert ": 8 kernels, 24.0 min" in plain
    assert plain.count("matmul-m16-n64-k24: 0 of 1 kernels") == 1
    assert "Expected time: 24.0 min" in plain
    assert not (tw.folder / "plans/results").exists()
    for encoding in ["utf-8-sig", "utf-16"]:
        plan = write_plan(tw, GRIDS, encoding=encoding, newline="\r\n")
        assert tw("sweep", plan, "--dry-run").stdout == plain


@pytest.mark.parametrize(
    ("old", "new", "mentions"),
    [
        ('budget = "10m"', 'budgte = "10m"', [":15:", "did you mean 'budget'"]),
        ("[[conv]]", "[[convs]]", [":17:", "did you mean 'conv'"]),
        ("[[conv]]", "[conv]", [":17:", "[[conv]]"]),
        ("k = 24", "k = 0", [":14:", "whole number"]),
        ("k = 24\n", "", [":11:", "needs the key 'k'"]),
        ('"2m"', "120", [":3:", '"90s"']),
        ('"f16"', '"f8"', [":21:", "f8"]),
        ("size = 8", "size = 8\ngroups = 3", [":19:", "do not divide"]),
        ("size = 8", "size = ", ["line 18"]),
        ("[[conv]]", '[[model]]\npath = "absent.onnx"\n[[conv]]', [":18:", "absent.onnx"]),
        ("results/lab.db", "~no-such-user/lab.db", [":2:", "known user"]),
        ("results/lab.db", "plan.toml/lab.db", ["lab.db"]),
    ],
)
def test_mistake_in_a_plan_is_located(tw, old, new, mentions):
    plan = write_plan(tw, GRIDS.replace(old, new), encoding="utf-8-sig", newline="\r\n")
    tw.fails("sweep", plan, mentions=mentions)


def test_bad_usage(tw):
    tw.fails("sweep", status=BAD_USAGE, mentions=["PLAN.toml"])
    tw.fails("sweep", "absent.toml", mentions=["absent.toml"])
    plan = write_plan(tw, GRIDS.replace('"host"', '"no such card"'))
    tw.fails("sweep", plan, "--dry-run", status=DEVICE_FAILURE, mentions=["no such card"])


@pytest.mark.parametrize(
    ("database", "source"),
    [
        ("plans/../plans/plan.toml", "plan.toml"),
        ("plans/net.onnx", "net.onnx"),
        ("symbolic.db", "net.onnx"),
        ("hard.db", "net.onnx"),
        ("plans/lab.db-wal", "lab.db-wal"),
        # SQLite would take the weights for this database's log, and remove them.
        ("plans/lab.db", "lab.db-wal"),
    ],
)
def test_database_never_replaces_what_the_sweep_reads(tw, cnn, database, source):
    model = tw.save(cnn, "plans/net.onnx", save_as_external_data=True, location="lab.db-wal")
    plan = write_plan(tw, 'budget = "1s"\ndevices = ["host"]\n[[model]]\npath = "net.onnx"')
    (tw.folder / "symbolic.db").symlink_to(model)
    (tw.folder / "hard.db").hardlink_to(model)
    before = {path: path.read_bytes() for path in plan.parent.iterdir()}
    tw.fails("sweep", plan, "--db", database, status=BAD_USAGE, mentions=["would replace", source])
    assert {path: path.read_bytes() for path in plan.parent.iterdir()} == before


def test_local_sweep_times_every_kernel_and_then_has_nothing_left(tw, cnn):
    tw.save(cnn, "plans/net.onnx")
    plan = write_plan(tw, 'budget = "1s"\ndevices = ["host", 0]\n[[model]]\npath = "net.onnx"')
    assert tw("sweep", plan, "--db", "lab.db").stdout.startswith("Complete")
    package = tw.compile("plans/net.onnx", "--db", "lab.db")
    keys = {kernel["key"] for kernel in tw.json("inspect", package)["kernels"]}
    assert list(winners(tw, "lab.db").values()) == [keys, keys]
    assert query(tw.folder / "lab.db", "SELECT name FROM models") == [("net",)]
    before = trials(tw.folder / "lab.db")
    tw("sweep", plan, "--db", "lab.db")
    assert trials(tw.folder / "lab.db") == before
    # The runtime passes over an older generator's code, so its kernels are tuned again.
    query(tw.folder / "lab.db", "UPDATE trials SET generator = generator - 1")
    work = tw("sweep", plan, "--db", "lab.db", "--dry-run").stdout
    assert work.count(f"{len(keys)} of {len(keys)} kernels") == 2


def test_recorded_time_is_subtracted():
    found = Survey(None, {"large": 600, "small": 40, "tiny": 30})

    def left(**spent):
        return [(job.kernels, job.seconds) for job in plan_jobs([found], spent)]

    assert left() == [(["large"], 600), (["small", "tiny"], 70)]
    assert left(large=200, small=50, tiny=15) == [(["large"], 400)]
    assert left(large=590, small=80) == [(["tiny"], 30)]
    # A slice that mostly waited for its device costs little, and one that ended early ends the job.
    job = Job(found, ["large"], 600)
    for taken, recorded, remaining in [(120, 118, 480), (120, 20, 455), (60, 58, 0)]:
        job.charge(120, taken, recorded)
        assert job.seconds == pytest.approx(remaining)


def private_trials(scratch: Path) -> int:
    """Those that running tuners have not yet handed in."""
    return sum(len(trials(database)) for database in scratch.glob("*/tuning.db"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_keeps_what_was_measured(tw, number):
    tw.env["TMPDIR"] = str(tw.home)
    with tw.start("sweep", write_plan(tw, GRIDS), stdout=subprocess.PIPE) as sweep:
        wait_for(lambda: private_trials(tw.home) > 2, sweep)
        sweep.send_signal(number)
        assert sweep.communicate(timeout=HANG_SECONDS)[0].startswith("Interrupted")
    assert len(trials(tw.folder / "plans/results/lab.db")) > 2
    assert not list(tw.home.glob("tilewright-*"))


@pytest.mark.drivers("pocl")
def test_failing_device_does_not_stop_the_others(tw, driver):
    plan = 'budget = "1s"\ndevices = [0, "host"]\nmatmul = [{m = 8, n = 8, k = 8}]'
    tw.probe("wrong")
    result = tw.attempt("sweep", write_plan(tw, plan), "--db", "lab.db")
    assert_error(result, DEVICE_FAILURE, "wrong-result", "lab.db")
    assert {api: len(keys) for api, keys in winners(tw, "lab.db").items()} == {
        "opencl": 0,
        "host": 1,
    }


class Cluster:
    """A scheduler and its workers on loopback. Workers have no compiler, and one driver each."""

    def __init__(self, tw, lifetime: ExitStack):
        self.tw, self.lifetime = tw, lifetime
        self.install = tw.home / "runtime"
        (self.install / "bin").mkdir(parents=True)
        for program in ["tilewright", "tilewright-worker"]:
            shutil.copy(BUILD / "bin" / program, self.install / "bin")
        file = tw.home / "scheduler.json"
        flags = ["--port=0", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        self.scheduler = self.start(["scheduler", *flags, f"--scheduler-file={file}"], {})
        wait_for(lambda: file.exists() and file.read_text().endswith("}"), self.scheduler)
        self.address = json.loads(file.read_text())["address"]

    def start(self, arguments, variables) -> subprocess.Popen:
        variables = self.tw.env | {"PYTHONPATH": str(ROOT / "python_stub")} | variables
        command = [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1"]
        process = subprocess.Popen(command, env=variables, cwd=self.tw.home)
        self.lifetime.callback(process.wait)
        self.lifetime.callback(process.kill)
        return process

    def add_worker(self, driver: str, name: str, **changes) -> tuple[subprocess.Popen, Path]:
        """Returns it, and the folder of its temporary files."""
        scratch = self.tw.home / name
        scratch.mkdir()
        variables = DRIVERS[driver].variables()
        variables |= {"TILEWRIGHT_ROOT": str(self.install), "TMPDIR": str(scratch)}
        flags = ["--nthreads=1", "--no-nanny", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        arguments = ["worker", self.address, f"--resources={driver}=1", *flags]
        return self.start(arguments, variables | changes), scratch


def kill_with_children(pid: int) -> None:
    """As when a machine is lost."""
    with suppress(OSError):
        os.kill(pid, signal.SIGSTOP)
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
        os.kill(pid, signal.SIGKILL)
        for child in " ".join(lists).split():
            kill_with_children(int(child))


def test_sweep_on_dask_outlives_a_worker(tw):
    plan = """
        devices = ["pocl", "lavapipe"]
        budget = "1h"
        candidates = 3
        matmul = [{m = [16, 32, 48], n = 64, k = 24}]
    """
    with ExitStack() as lifetime:
        cluster = Cluster(tw, lifetime)
        doomed, scratch = cluster.add_worker("pocl", "doomed")
        cluster.add_worker("lavapipe", "steady")
        arguments = ["sweep", write_plan(tw, plan), "--db=lab.db", "--scheduler", cluster.address]
        sweep = lifetime.enter_context(tw.start(*arguments, stdout=subprocess.PIPE))

        def is_caught_in_a_task() -> bool:
            doomed.send_signal(signal.SIGSTOP)
            if private_trials(scratch):
                return True
            doomed.send_signal(signal.SIGCONT)
            return False

        wait_for(is_caught_in_a_task, sweep)
        kill_with_children(doomed.pid)
        assert sweep.poll() is None
        cluster.add_worker("pocl", "replacement")
        assert sweep.communicate(timeout=HANG_SECONDS)[0].startswith("Complete")
        assert sweep.returncode == 0

    found = winners(tw, "lab.db")
    assert set(found) == {"opencl", "vulkan"}
    assert found["opencl"] == found["vulkan"]
    assert len(found["opencl"]) == 3
    # Each candidate was tried once on each device, and each winner is in its own device's format.
    database = tw.folder / "lab.db"
    tried = "SELECT count(*), count(DISTINCT schedule) FROM trials GROUP BY device, kernel"
    assert query(database, tried) == [(3, 3)] * 6
    for api, code in query(
        database, "SELECT api, variant FROM winners JOIN devices ON device = id"
    ):
        assert (b"kernel void" in code) == (api == "opencl")


def test_worker_without_the_python_package_is_reported(tw):
    plan = write_plan(tw, 'devices = ["host"]\nmatmul = [{m = 8, n = 8, k = 8}]')
    with ExitStack() as lifetime:
        cluster = Cluster(tw, lifetime)
        cluster.add_worker("host", "bare", PYTHONPATH="")
        result = tw.attempt("sweep", plan, "--db=lab.db", "--scheduler", cluster.address)
    assert_error(result, DEVICE_FAILURE, "host", "lacks tilewright's Python package")


@pytest.mark.parametrize(
    "address",
    [
        "head.invalid:8786",
        "tcp://head.invalid:8786",
        "ws://head.invalid:8786",
        "wss://head.invalid:8786",
        "ucx://head.invalid:8786",
        "192.0.2.1:8786",
        "0.0.0.0:8786",
        "[2001:db8::1]:8786",
        "localhost.invalid:8786",
        "127.0.0.1.invalid:8786",
    ],
)
def test_remote_address_needs_tls_or_a_flag(address):
    for settings in [{}, {"distributed.comm.require-encryption": True}]:
        with dask.config.set(settings), pytest.raises(UsageError, match=r"tls://.*--insecure"):
            scheduler_address(address, insecure=False)
    assert scheduler_address(address, insecure=True).endswith(address)


@pytest.mark.parametrize(
    ("default_scheme", "address", "expected"),
    [
        ("tcp", "tls://head.invalid:8786", "tls://head.invalid:8786"),
        ("tcp", "tls://[2001:db8::1]:8786", "tls://[2001:db8::1]:8786"),
        ("tls", "head.invalid:8786", "tls://head.invalid:8786"),
        ("tls", "tcp://head.invalid:8786", None),
        ("tcp", "LocalHost:8786", "tcp://LocalHost:8786"),
        ("tcp", "ws://127.0.1.1:8786", "ws://127.0.1.1:8786"),
        ("tcp", "[::1]:8786", "tcp://[::1]:8786"),
        ("tcp", "::1:8786", None),
        ("tcp", "tls://head.invalid", None),
        ("tcp", "", None),
    ],
)
def test_address_is_read_as_dask_reads_it(default_scheme, address, expected):
    with dask.config.set({"distributed.comm.default-scheme": default_scheme}):
        if expected:
            assert scheduler_address(address, insecure=False) == expected
        else:
            with pytest.raises(UsageError):
                scheduler_address(address, insecure=False)


# The system takes this for 127.0.0.1 without a look-up, and a sweep for another machine's name.
SEEMINGLY_REMOTE = "127.1"
SMALL_PLAN = 'devices = ["host"]\nbudget = "1s"\nmatmul = [{m = 8, n = 8, k = 8}]'


def test_refused_scheduler_is_never_contacted(tw):
    plan = write_plan(tw, SMALL_PLAN)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"{SEEMINGLY_REMOTE}:{server.getsockname()[1]}"
        for flag in ["--db=lab.db", "--dry-run"]:
            arguments = ["sweep", plan, flag, "--scheduler", address]
            tw.fails(*arguments, status=BAD_USAGE, mentions=[f"tls://{address}", "--insecure"])
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("scheme", ["tls", "tcp"])
def test_remote_sweep_with_the_documented_tls_or_with_the_flag(tw, scheme):
    if scheme == "tls":
        section = (ROOT / "docs/sweeps.md").read_text().partition("### TLS\n")[2]
        recipe = re.search(r"```sh\n(.*?)```", section, re.S)[1]
        subprocess.run(["sh", "-ec", recipe], env=tw.env, check=True)
    flags = ["--db=lab.db"] if scheme == "tls" else ["--db=lab.db", "--insecure"]
    with ExitStack() as lifetime:
        cluster = Cluster(tw, lifetime)
        cluster.add_worker("host", "worker")
        assert cluster.address.startswith(f"{scheme}://")
        address = cluster.address.replace("127.0.0.1", SEEMINGLY_REMOTE)
        tw("sweep", write_plan(tw, SMALL_PLAN), *flags, "--scheduler", address)
    assert len(winners(tw, "lab.db")["host"]) == 1


def test_lost_scheduler_is_an_error(tw):
    plan = write_plan(tw, 'devices = ["absent"]\nmatmul = [{m = 8, n = 8, k = 8}]')
    tw.env["DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"] = "2s"
    with ExitStack() as lifetime:
        cluster = Cluster(tw, lifetime)
        arguments = ["sweep", plan, "--db=lab.db", "--scheduler", cluster.address]
        sweep = lifetime.enter_context(tw.start(*arguments, stderr=subprocess.PIPE))
        assert any("Waiting for a worker" in line for line in sweep.stderr)
        cluster.scheduler.kill()
        messages = sweep.communicate(timeout=HANG_SECONDS)[1]
    assert sweep.returncode != 0
    assert messages.splitlines()[-1].startswith("error: ")


def test_kernels_that_a_slice_did_not_reach_get_a_job_of_their_own():
    job = Job(None, ["a", "b", "c"], 0)
    # Also when the slice did nothing but time a known kernel again.
    assert job.leftover({"a"}).kernels == ["b", "c"]
    assert job.leftover({"a", "b", "c"}) is None
    assert job.leftover(set()) is None

"""What tools/wheel runs in each new environment. Its argument is the way of installing."""

import os
import re
import subprocess
import sys
import tarfile
from importlib.metadata import entry_points
from importlib.resources import files
from pathlib import Path

import numpy as np

import tilewright

ROOT = Path(__file__).parents[2]
DIGITS, SEVEN = (ROOT / "docs/examples" / name for name in ["digits.onnx", "seven.npy"])
SYSTEM_LIBRARY = re.compile(r"(ld-linux.*|lib(c|m|dl|pthread|rt|gcc_s|stdc\+\+))\.so.*")


def assert_inside(tree: Path, loaded: list[str]) -> None:
    libraries = {Path(name).resolve() for name in loaded}
    assert any(library.is_relative_to(tree) for library in libraries)
    outside = [library for library in libraries if not library.is_relative_to(tree)]
    assert [library for library in outside if not SYSTEM_LIBRARY.fullmatch(library.name)] == []


def check_tree(tree: Path) -> None:
    """Each program does its job on the host, while the system's loader notes what it loads."""
    logs = Path(f"{tree.name}-logs").absolute()
    logs.mkdir()
    variables = {"HOME": logs, "TILEWRIGHT_DEVICE": "host", "LD_DEBUG": "libs"}
    variables["LD_DEBUG_OUTPUT"] = logs / "log"
    for words in [
        ["inspect", DIGITS],
        ["compile", DIGITS, "--target", "host", "--target", "nvidia", "-o", "digits.twp"],
        ["tune", "digits.twp", "--budget", "3s", "-o", "tuned.twp"],
        ["run", "tuned.twp", "--input", f"pixels={SEVEN}", "-o", "digit.npz"],
    ]:
        command = [tree / "bin/tilewright", *words]
        subprocess.run(command, env=variables, check=True, stdout=subprocess.DEVNULL)
    assert np.load("digit.npz")["probabilities"].argmax() == 7
    text = "".join(log.read_text() for log in logs.glob("log.*"))
    assert "tilewright-worker" in text
    assert_inside(tree, re.findall(r"calling init: (/.*)", text))
    for library in tree.glob("lib/libtilewright*.so.0"):
        listing = subprocess.check_output(["/usr/bin/ldd", library], text=True)
        assert "not found" not in listing
        assert_inside(tree, re.findall(r"=> (/.*) \(", listing))


assert Path(tilewright.__file__).is_relative_to(sys.prefix)
assert files("tilewright").joinpath("py.typed").is_file()
(backend,) = entry_points(group="torch_dynamo_backends", name="tilewright")
assert backend.value == "tilewright._torch.backend:compile_graph"
command = Path(sys.prefix) / "bin/tilewright"

if sys.argv[1] == "wheel":
    os.environ |= {"OCL_ICD_VENDORS": "/no/drivers", "VK_DRIVER_FILES": "/no/drivers"}
    assert [device.address for device in tilewright.devices()] == ["host"]
    check_tree(Path(tilewright.__file__).with_name("_tree").resolve())
    with tarfile.open(sys.argv[2]) as archive:
        archive.extractall("unpacked")
    check_tree(next(Path("unpacked").iterdir()).resolve())

if sys.argv[1] == "runtime":
    refusal = subprocess.run([command, "compile", DIGITS, "-o", "x.twp"], capture_output=True)
    assert b"runtime-only" in refusal.stderr
    model = tilewright.tune(ROOT / "test/e2e/formats/version-2.twp", budget=3)
    assert model(-np.ones((3, 8))).tolist() == [[16, 8, 0, 0]] * 3
else:
    model = tilewright.tune(tilewright.compile(DIGITS), budget=3)
    assert model(np.load(SEVEN)).argmax() == 7
assert model.tuned_kernels > 0
subprocess.run([command, "bench", model], check=True)

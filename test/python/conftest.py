"""Tests of the Python package, on the programs and the library in build/.

Those in torch/ and keras/ need their frameworks, which tools/checks/python installs.
"""

import os
import re
from pathlib import Path

import pytest

from bootstrap.folders import CACHE, ROOT

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("POCL_CACHE_DIR", str(CACHE / "pocl"))
os.environ.setdefault("HF_HOME", str(CACHE.parent / "huggingface"))
os.environ["PYTHONPATH"] = str(ROOT / "python_stub")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run all tests, not a fixed sample")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delenv("TILEWRIGHT_DB", raising=False)


@pytest.fixture
def run_snippet():
    """Runs the code under a heading of a page in docs."""

    def run(heading: str, page="python") -> dict:
        Path("docs").symlink_to(ROOT / "docs")
        section = Path(f"docs/{page}.md").read_text().partition(f"## {heading}\n")[2]
        names = {}
        exec(re.search(r"```python\n(.*?)```", section, re.S)[1], names)
        return names

    return run

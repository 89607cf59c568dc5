"""The report, which is also how a part knows what earlier ones have done."""

import json
import platform
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from gpu_lab.kit import Facts

VERSION = 1
SOFTWARE = ["torch", "timm", "transformers", "onnx", "onnxscript", "onnxruntime", "numpy"]
SHOWN_FAULTS = 3


class Report:
    def __init__(self, file: Path, devices: list[Facts]) -> None:
        """Goes on with the one in `file`, unless it was made on other devices."""
        self._file = file
        self._all = json.loads(file.read_text()) if file.exists() else {}
        known = self._all.get("devices", {})
        fresh = {device["address"]: device for device in devices}
        if any(
            known[address][key] != fresh[address][key]
            for address in known.keys() & fresh.keys()
            for key in ("name", "driver")
        ):
            sys.exit(f"error: {file} is of other devices; name another --results")
        software = {"python": platform.python_version()} | {p: version(p) for p in SOFTWARE}
        self.results: dict[str, Facts] = self._all.get("results", {})
        self._all = {"version": VERSION, "software": software}
        self._all |= {"devices": known | fresh, "remaining": [], "results": self.results}

    def has_failed(self, name: str) -> bool:
        return bool(self.results.get(name, {}).get("faults"))

    def failures(self) -> list[str]:
        return list(filter(self.has_failed, self.results))

    def expect(self, names: list[str]) -> None:
        self._all["remaining"] = [name for name in names if name not in self.results]
        self._save()

    @property
    def remaining(self) -> list[str]:
        return list(self._all["remaining"])

    def add(self, name: str, result: Facts) -> None:
        self.results[name] = result
        self.expect(self.remaining)
        verdict = "FAILED" if result["faults"] else "ok"
        print(f"{verdict:6} {result['seconds']:6.1f} s  {name}", flush=True)

    def _save(self) -> None:
        draft = self._file.with_suffix(".part")
        draft.write_text(json.dumps(self._all, indent=1))
        draft.replace(self._file)

    def summary(self) -> Iterator[str]:
        for name, result in self.results.items():
            if "tilewright" in result:
                yield from describe_race(name, result)
            if "streams" in result:
                yield from describe_streams(name, result)
        for address, device in self._all["devices"].items():
            own = [r for name, r in self.results.items() if name.startswith(f"{address}/")]
            cases = sum(result.get("cases", 0) for result in own)
            trials = sum(result.get("trials", 0) for result in own)
            yield f"\n{address}, {device['name']}: {cases} cases and {trials} trials"
            passed = {c for r in own for c, seen in r.get("choices", {}).items() if "ok" in seen}
            yield f"  Schedules' choices that passed: {', '.join(sorted(passed)) or 'none'}"
        for name, result in self.results.items():
            yield from (f"warning: {name}: {text}" for text in result.get("warnings", []))
        for name in self.failures():
            faults = self.results[name]["faults"]
            yield f"\nFAILED {name}"
            yield from (f"  {fault}" for fault in faults[:SHOWN_FAULTS])
            if len(faults) > SHOWN_FAULTS:
                yield f"  and {len(faults) - SHOWN_FAULTS} more"


def describe_error(figures: Facts) -> str:
    return "error NaN" if figures["error"] is None else f"error {figures['error']:.0e}"


def describe_streams(name: str, result: Facts) -> Iterator[str]:
    yield f"\n{name}, in tokens a second"
    for label, figures in result["streams"].items():
        rates = (
            f"{rate['median']:.0f} {task}" for task, rate in figures["tokens_a_second"].items()
        )
        yield f"  {label:12}{', '.join(rates)}; {describe_error(figures)}"


def describe_race(name: str, result: Facts) -> Iterator[str]:
    yield f"\n{name}, with PyTorch on {result['pytorch_device']}"
    for label, figures in (result["pytorch"] | result["tilewright"]).items():
        line = f"  {label:14}{figures['ms']['median']:10.3f} ms  {describe_error(figures)}"
        if figures.get("speed_over"):
            graph = "graph f32" if label.startswith("f32") else "graph f16"
            rival = graph if graph in figures["speed_over"] else next(iter(figures["speed_over"]))
            line += f"  {figures['speed_over'][rival]['median']:5.2f} times {rival}'s speed"
        kernels = figures.get("kernels", [])
        if at_roof := sum(k["ms"] * k.get("share_of_roofline", 0) for k in kernels):
            line += f", {at_roof / figures['kernel_ms']:.0%} of the roofline"
        yield line

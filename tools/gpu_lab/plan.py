"""The lab's jobs, those that matter most first. A new check adds its jobs here."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from gpu_lab.kit import Facts, Kit, precision_flag

NETWORKS = ["resnet50", "xception", "mobilenetv2", "minilm", "vit", "distilgpt2"]
LEARNERS = ["train-resnet18", "train-mobilenetv2", "train-vit", "train-gpt"]
MODELS = [*NETWORKS, "smollm2", *LEARNERS]
SMALL_MODELS = ["tiny-bert", "tiny-llama"]
LANGUAGE_MODELS = {"smollm2", "tiny-llama"}
ALSO_IN_INT8 = {"resnet50", "mobilenetv2", "minilm", "tiny-bert"}
PRECISIONS = ["f32", "f16", "int8"]
GPU_SECONDS = {
    "cases.run_case": 90,
    "trials.cover_schedules": 90,
    "trials.tune_package": 120,
    "roofline.measure": 90,
    "models.compile_model": 180,
    "race.race": 300,
    "language.decode": 300,
    "training.train": 300,
}
# Most of their time goes on the cores. Those of one kind take turns on a GPU for the rest.
TURN_TAKERS = {
    "trials.cover_schedules": "tuners",
    "trials.tune_package": "tuners",
    "race.race": "races",
    "training.train": "races",
}
DOUBLES = {"cl_khr_fp64", "shaderFloat64"}


@dataclass(frozen=True)
class Job:
    name: str
    function: str  # As module.name in this package. It takes the kit and then `arguments`.
    arguments: Facts
    product: Path | None = None  # A file that it makes for other jobs, which may get lost.
    needs: tuple["Job", ...] = field(default=(), repr=False)  # Those whose products it reads.
    is_timed: bool = False  # If so, it has the machine to itself, or with jobs that take turns.
    is_tolerant: bool = False  # If so, it runs even though some of `needs` have failed.

    def with_needs(self) -> Iterator["Job"]:
        yield self
        for need in self.needs:
            yield from need.with_needs()

    @property
    def is_on_gpu(self) -> bool:
        return bool(self.arguments.get("device", {}).get("kind") == "gpu")

    @property
    def company(self) -> str | None:
        """Jobs that have the same may run side by side. None is for one that runs alone."""
        if not self.is_timed:
            return "untimed"
        if not self.is_on_gpu or self.function not in TURN_TAKERS:
            return None
        # To a tuner, a GPU under another API is another device.
        return f"{self.arguments['device']['address']} {TURN_TAKERS[self.function]}"

    @property
    def seconds_allowed(self) -> float:
        """A driver that hangs must not use up the time that a GPU is at hand for."""
        if not self.is_on_gpu:
            return inf
        return float(GPU_SECONDS[self.function] + self.arguments.get("seconds", 0))


@dataclass(frozen=True)
class Settings:
    is_small: bool
    models: list[str]
    batches: list[int] | None  # None leaves them to the kind of device.
    precisions: list[str]
    tuning_seconds: float
    rounds: int


def can_run(device: Facts, case: Facts) -> bool:
    has = {
        "f64": device["api"] == "host" or bool(DOUBLES & set(device["features"])),
        "f64 functions": device["api"] != "vulkan",
        "gpu": device["kind"] == "gpu",
    }
    return all(has[need] for need in case["needs"])


def case_jobs(kit: Kit, device: Facts, settings: Settings) -> Iterator[Job]:
    """Portable code runs a sample, and the device's own code every case."""
    codes = {"portable": ["numbers", "sample"]}
    codes |= {} if settings.is_small else {"own": ["numbers", "operators"]}
    for code, groups in codes.items():
        for group in groups:
            for file in sorted(kit.cases.glob(f"{group}/*/case.json")):
                name = f"{group}/{file.parent.name}"
                if can_run(device, json.loads(file.read_text())):
                    arguments = {"device": device, "name": name, "is_portable": code == "portable"}
                    yield Job(f"{device['address']}/{code}/{name}", "cases.run_case", arguments)


def schedule_jobs(kit: Kit, device: Facts, settings: Settings) -> Iterator[Job]:
    families: dict[str, list[str]] = {"own": []}
    # An OpenCL CPU can run a GPU's schedules too, but has few among its own.
    if (device["api"], device["kind"]) == ("opencl", "cpu") and not settings.is_small:
        families["gpu"] = ["--family=gpu"]
    for model in sorted(kit.cases.glob(f"kernels/{'product' if settings.is_small else '*'}.onnx")):
        for family, flags in families.items():
            name = f"{device['address']}/schedules/{model.stem}-{family}"
            arguments = {"device": device, "name": model.stem, "flags": flags}
            yield Job(name, "trials.cover_schedules", arguments, is_timed=True)


def package_jobs(
    kit: Kit, device: Facts, label: str, source: Job, flag: str, settings: Settings
) -> tuple[Job, Job]:
    """One compiles the model that `source` makes, and one tunes the package."""
    address = device["address"]
    package = kit.own / f"{address}-{label}.twp"
    arguments = {"device": device, "model": str(source.product), "flags": [flag]}
    made = Job(f"{address}/compile/{label}", "models.compile_model", arguments, package, (source,))
    tuning = {"device": device, "package": str(package), "seconds": settings.tuning_seconds}
    title = f"{address}/tune/{label}"
    return made, Job(title, "trials.tune_package", tuning, needs=(made,), is_timed=True)


def network_jobs(
    kit: Kit, device: Facts, name: str, batch: int, settings: Settings
) -> Iterator[Job]:
    address, label = device["address"], f"{name}-batch{batch}"
    on_device, network = {"device": device}, {"name": name, "batch": batch}
    model, roofs = kit.work / label / "model.onnx", kit.own / f"{address}-roofs.json"
    export = Job(f"export/{label}", "models.export", network, model)
    sources = dict.fromkeys([each for each in settings.precisions if each != "int8"], export)
    quantized = kit.work / f"{label}-int8.onnx"
    if "int8" in settings.precisions and name in ALSO_IN_INT8:
        wide = network | {"model": str(model)}
        sources["int8"] = Job(f"quantize/{label}", "models.quantize", wide, quantized, (export,))
    needs = [Job(f"{address}/roofs", "roofline.measure", on_device, roofs, is_timed=True)]
    packages = {}
    for precision, source in sources.items():
        flag = precision_flag(precision)
        made, tuning = package_jobs(kit, device, f"{label}-{precision}", source, flag, settings)
        needs.append(made)
        packages[precision] = str(made.product)
        yield tuning
    if not packages:
        return
    race = {"packages": packages, "quantized": str(quantized), "roofs": str(roofs)}
    title = f"{address}/race/{label}"
    arguments = on_device | network | race | {"rounds": settings.rounds}
    yield Job(title, "race.race", arguments, needs=tuple(needs), is_timed=True, is_tolerant=True)


def language_jobs(kit: Kit, device: Facts, name: str, settings: Settings) -> Iterator[Job]:
    for weights in ("4bit",) if settings.is_small else ("4bit", "f32"):
        label, which = f"{name}-{weights}", {"name": name, "weights": weights}
        export = Job(f"export/{label}", "language.export", which, kit.work / f"{label}.onnx")
        flag = "--state=present.*=past_key_values.*"
        made, tuning = package_jobs(kit, device, label, export, flag, settings)
        yield tuning
        files = {"model": str(export.product), "package": str(made.product)}
        arguments = which | files | {"device": device, "rounds": settings.rounds}
        title = f"{device['address']}/decode/{label}"
        yield Job(title, "language.decode", arguments, needs=(export, made), is_timed=True)


def training_job(device: Facts, model: str, settings: Settings) -> Job:
    """A CPU gets the networks' small forms."""
    name = model.removeprefix("train-")
    arguments = {"device": device, "name": name, "rounds": settings.rounds}
    arguments["is_small"] = device["kind"] == "cpu"
    return Job(f"{device['address']}/train/{name}", "training.train", arguments, is_timed=True)


def model_jobs(kit: Kit, device: Facts, settings: Settings) -> Iterator[list[Job]]:
    """Networks are tuned and race, the smallest batch first. Then decoding, and training."""
    languages = [name for name in settings.models if name in LANGUAGE_MODELS]
    networks = [
        job
        for batch in batches_for(device, settings)
        for name in settings.models
        if name not in LANGUAGE_MODELS and name not in LEARNERS
        for job in network_jobs(kit, device, name, batch, settings)
    ]
    for jobs in (
        networks,
        [job for name in languages for job in language_jobs(kit, device, name, settings)],
    ):
        yield sorted(jobs, key=lambda job: job.function != "trials.tune_package")
    yield [training_job(device, name, settings) for name in settings.models if name in LEARNERS]


def batches_for(device: Facts, settings: Settings) -> list[int]:
    """On a CPU, one run of a GPU's batch can take minutes."""
    if settings.is_small:
        return settings.batches or [2]
    return settings.batches or ([1] if device["kind"] == "cpu" else [1, 32])


def stages(kit: Kit, devices: list[Facts], settings: Settings) -> Iterator[list[Job]]:
    """A stage's jobs start once what they all need has been made, side by side."""
    yield [job for device in devices for job in case_jobs(kit, device, settings)]
    yield [job for device in devices for job in schedule_jobs(kit, device, settings)]
    for device in devices:
        yield from model_jobs(kit, device, settings)

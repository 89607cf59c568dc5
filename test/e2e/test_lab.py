"""The lab's parts and its checks, on a kit made of build/. `tools/lab rehearse` runs it whole."""

import json
import math
import time
from dataclasses import replace

import numpy as np
import pytest

import lab_cases
from bootstrap.folders import BUILD, ROOT
from gpu_lab import cases, language, models, plan, report, trials
from gpu_lab.__main__ import matching
from gpu_lab.kit import Kit
from gpu_lab.part import Part, TimeIsUpError
from gpu_lab.plan import Job
from graphs import Graph

HOST = {"address": "host", "api": "host", "name": "host", "driver": "1"}


@pytest.fixture
def kit(tmp_path, monkeypatch) -> Kit:
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tools"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(report, "SOFTWARE", ["numpy"])
    for name in ["any.whl", "cases.zip"]:
        (tmp_path / name).touch()
    kit = Kit(tmp_path, tmp_path / "work")
    kit.tree.parent.mkdir(parents=True)
    kit.tree.symlink_to(BUILD)
    return kit


def open_report(kit, device=HOST) -> report.Report:
    return report.Report(kit.folder / "report.json", [device])


def case_job(kit, name, case) -> Job:
    case.write(kit.cases / name)
    return Job(name, "cases.run_case", {"device": HOST, "name": name, "is_portable": False})


def test_wrong_answers_and_missing_errors_are_faults(kit):
    right = lab_cases.fault_words(Graph())
    variants = {
        "right": right,
        "wrong": replace(right, expected=right.expected | {"rows": right.expected["rows"] * 1.001}),
        "silent": replace(right, refusals={"node 'rows'": {}}),
    }
    jobs = [case_job(kit, name, case) for name, case in variants.items()]
    crash = Job("crash", "cases.run_case", {})
    found = open_report(kit)
    Part(kit, found, math.inf).run([*jobs, crash, replace(jobs[0], name="next", needs=(crash,))])
    faults = {name: " ".join(result["faults"]) for name, result in found.results.items()}
    assert faults["right"] == ""
    assert "rows: 40 of 40 elements differ" in faults["wrong"]
    assert "gave an answer" in faults["silent"]
    assert "TypeError" in faults["crash"]
    assert faults["next"] == "not run, as crash failed"


def test_nan_is_a_difference_unless_it_is_expected():
    rule = {"tolerance": 1e-3, "is_bf16": False}
    nan, one = np.float32([np.nan]), np.float32([1])
    assert cases.find_difference(nan, one, rule)
    assert cases.find_difference(one, nan, rule)
    assert cases.find_difference(np.float64([1]), one, rule)
    assert not cases.find_difference(nan, nan, rule)


def test_parts_resume_and_always_end(kit):
    case = lab_cases.rounding(Graph())
    jobs = [replace(case_job(kit, name, case), is_timed=True) for name in "abc"]
    first = open_report(kit)
    first.expect([job.name for job in jobs])
    # A job that has a part to itself and does not finish is not tried for ever.
    with pytest.raises(TimeIsUpError):
        Part(kit, first, time.monotonic()).run(jobs)
    assert (first.failures(), first.remaining) == (["a"], ["b", "c"])

    second = open_report(kit)
    Part(kit, second, math.inf).run(jobs)
    assert (second.failures(), list(second.results)) == (["a"], ["a", "b", "c"])
    assert json.loads((kit.folder / "report.json").read_text())["remaining"] == []
    with pytest.raises(SystemExit, match="other devices"):
        open_report(kit, HOST | {"driver": "2"})


def test_job_that_hangs_on_a_gpu_is_given_up_on(kit, monkeypatch):
    monkeypatch.setitem(plan.GPU_SECONDS, "cases.run_case", 0)
    job = case_job(kit, "quick", lab_cases.rounding(Graph()))
    stuck = Job("stuck", job.function, job.arguments | {"device": HOST | {"kind": "gpu"}})
    found = open_report(kit)
    Part(kit, found, math.inf).run([replace(job, needs=(stuck,), is_tolerant=True)])
    assert found.results["stuck"]["faults"] == ["it gave no result in 0 s"]
    assert found.failures() == ["stuck"]


def test_plan_lets_only_a_gpus_tuners_and_races_overlap(kit):
    settings = plan.Settings(False, ["vit", "minilm"], [1], ["f16"], 1, 2)

    def jobs_on(kind):
        stages = plan.model_jobs(kit, HOST | {"kind": kind}, settings)
        return [job for stage in stages for job in stage]

    assert [job.company for job in jobs_on("gpu")] == ["host tuners"] * 2 + ["host races"] * 2
    assert [job.company for job in jobs_on("cpu")] == [None] * 4
    chosen = matching(jobs_on("gpu"), ["*/compile/vit*", "*/race/minilm*"])
    assert [job.name for job in chosen] == [
        "host/compile/vit-batch1-f16",
        "host/race/minilm-batch1",
    ]


def test_trials_outlive_the_work_folder(kit):
    lab_cases.write_models(kit.cases)
    (host,) = [device for device in kit.query("devices") if device["api"] == "host"]
    result = trials.cover_schedules(kit, host, "long_sum", [])
    assert (result["faults"], result["trials"] > 1) == ([], True)
    trials.save(kit, kit.folder / "trials.xz")
    trials.database(kit).unlink()
    trials.restore(kit, kit.folder / "trials.xz")
    restored = trials.trials_in(trials.database(kit), host)
    assert len(restored) == result["trials"]
    assert len(trials.faults_among([*restored, restored[0] | {"outcome": "wrong-result"}])) == 1


def test_a_stream_is_held_to_onnx_runtime(kit):
    files = {weights: str(kit.work / f"{weights}.onnx") for weights in ("f32", "4bit")}
    for weights, file in files.items():
        language.export(kit, "tiny-llama", weights, file)
    package = str(kit.work / "f32.twp")
    flags = ["--state=present.*=past_key_values.*"]
    models.compile_model(kit, HOST, files["f32"], flags, package)
    right, wrong = (
        language.decode(kit, HOST, "tiny-llama", weights, file, package, 2)
        for weights, file in files.items()
    )
    assert (right["faults"], len(right["streams"]["untuned"]["tokens_a_second"])) == ([], 3)
    assert "from ONNX Runtime's answer" in wrong["faults"][0]

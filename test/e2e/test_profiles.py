"""Built-in and saved profiles, and the pairing of targets with formats."""

import json
import re

import pytest

from command_line import BAD_USAGE
from reference import assert_close, onnx_runtime

FAMILIES = ["nvidia", "amd", "intel", "mali", "adreno"]


def schedules(tw, package) -> list[str]:
    return [kernel["schedule"] for kernel in tw.json("inspect", package)["targets"][0]["kernels"]]


@pytest.mark.parametrize("name", FAMILIES)
def test_family_compiles_without_a_driver_and_runs(tw, g, name):
    g.output(g.op("Softmax", g.op("MatMul", g.input(300, 200), g.weight(200, 500))))
    with_drivers = dict(tw.env)
    tw.hide_drivers()
    package = tw.compile(tw.save(g), "--target", name)
    assert any("group_tile" in text for text in schedules(tw, package)) == (name != "mali")
    tw.env = with_drivers
    assert_close(tw.run(package, g.inputs), onnx_runtime(g.model(), g.inputs))


def test_portable_code_comes_before_another_makers(tw, model):
    package = tw.compile(model, "--target", "nvidia", "--target", "generic-gpu")
    assert tw.bench(package)["target"] == "generic-gpu"


def test_saved_profile_gives_the_devices_own_package(tw, driver, model):
    tw("devices", "--device", 0, "--save-profile", "mine.json")
    tw.target, tw.frugal = [], False
    direct = tw.compile(model, "--target", 0).read_bytes()
    tw.hide_drivers()
    assert tw.compile(model, "--target", "mine.json").read_bytes() == direct


@pytest.mark.parametrize("limits", [(1, 0), (24, 1000), (64, 16384)])
def test_unlisted_gpu_works_from_its_limits(tw, cnn, limits):
    items, local_bytes = limits
    profile = {"api": "opencl", "max_group_size": items, "local_memory_bytes": local_bytes}
    (tw.folder / "odd.json").write_text("\ufeff" + json.dumps(profile, indent=1), newline="\r\n")
    texts = schedules(tw, tw.check(cnn, "--target", "odd.json"))
    largest = max(map(int, re.findall(r"\bgroup = (\d+)", " ".join(texts))), default=1)
    assert min(items, 16) <= largest <= items


@pytest.mark.parametrize(
    ("text", "mention"),
    [
        ("", "not valid JSON"),
        ("[]", "no JSON object"),
        ('{"max_groupsize": 64}', "max_groupsize"),
        ('{"max_group_size": "64"}', "whole number"),
        ('{"unit_lanes": 0}', "unit_lanes"),
        ('{"vector_width": 3}', "vector_width"),
        ('{"quirks": ["slow"]}', "slow"),
        ('{"family": "voodoo"}', "voodoo"),
        ('{"api": "metal"}', "api"),
    ],
)
def test_bad_profile(tw, model, text, mention):
    (tw.folder / "bad.json").write_text(text)
    tw.fails(
        "compile", model, "-o", "x.twp", "--target", "bad.json", mentions=["bad.json", mention]
    )


@pytest.mark.drivers("pocl")
def test_format_that_the_target_cannot_take(tw, driver, model):
    compile_for = ["compile", model, "-o", "x.twp", "--target", 0, "--emit", "vulkan-spirv"]
    tw.fails(*compile_for, status=BAD_USAGE, mentions=["does not take vulkan-spirv"])


def test_run_chooses_a_device_that_takes_the_package(tw, cnn):
    tw.env.pop("TILEWRIGHT_DEVICE", None)
    name = tw.bench(tw.check(cnn, "--emit", "vulkan-spirv"))["device"]
    assert name in [device["name"] for device in tw.json("devices") if device["api"] == "vulkan"]

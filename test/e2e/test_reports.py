"""The commands that describe things: `devices`, `inspect` and `bench`."""

import json
import re
from itertools import pairwise

import pytest

from graphs import Graph, parse_model


def test_devices_are_named_by_number_address_or_name(tw, model):
    package = tw.compile(model, "--emit", "opencl-c", "--emit", "host")
    devices = tw.json("devices")
    ((number, default),) = [(n, device) for n, device in enumerate(devices) if device["default"]]
    assert default["name"] in tw("devices").stdout
    for selector in [number, default["address"], default["name"][2:].upper()]:
        assert tw.bench(package, "--device", selector)["device"] == default["name"]


def test_no_driver_leaves_the_host(tw):
    tw.hide_drivers()
    assert [(d["address"], d["default"]) for d in tw.json("devices")] == [("host", True)]


def test_inspect_needs_no_device(tw, model):
    package = tw.compile(model, "--target", "generic-cpu", "--target", "generic-gpu")
    tw.hide_drivers()
    facts = tw.json("inspect", package)
    assert facts["inputs"] == [{"name": "pixels", "type": "f32", "shape": [1, 3, 20, 20]}]
    assert facts["outputs"] == [{"name": "logits", "type": "f32", "shape": [1, 10]}]
    assert [(target["name"], target["emit"]) for target in facts["targets"]] == [
        ("generic-cpu", "opencl-c"),
        ("generic-gpu", "opencl-c"),
        ("generic-gpu", "vulkan-spirv"),
    ]
    assert all(re.fullmatch("[0-9a-f]{64}", kernel["key"]) for kernel in facts["kernels"])
    convolutions = 2 * 20 * 20 * 24 * (3 + 24) * 3 * 3
    assert sum(kernel["flops"] * kernel["uses"] for kernel in facts["kernels"]) >= convolutions

    text = tw("inspect", package, "--extract", "code").stdout
    for kernel in facts["kernels"]:
        assert kernel["name"] in text
        assert len(list((tw.folder / "code").rglob(kernel["name"] + ".cl"))) == 2
        (listing,) = (tw.folder / "code").rglob(kernel["name"] + ".spvasm")
        assert re.search(f'OpEntryPoint GLCompute %\\w+ "{kernel["name"]}"', listing.read_text())


def test_inspect_leads_with_a_summary(tw, package):
    text = tw("inspect", package).stdout
    kernels = len(tw.json("inspect", package)["kernels"])
    assert re.search(rf"^generic-gpu +gpu profile +opencl-c +\d+ +{kernels} default$", text, re.M)
    assert "vector_width" not in text
    whole = tw("inspect", package, "--schedules").stdout
    assert whole.startswith(text)
    assert "vector_width" in whole


def test_inspect_reads_a_model_that_cannot_be_compiled_yet(tw):
    model = parse_model("""
        main (float[batch, 3, ?] x, bool c, string[] words, float[3] w) => (float[batch] y)
        <float[3] w = {1, 2, 3}> {
            a = local.Twice (x)
            b = local.Twice (a)
            unused = Tanh (b)
            y = If (c) <then_branch = t () => (float[] u) { u = local.Foo (b) },
                        else_branch = e () => (float[] v) { v = Add (b, w) }>
        }
        <domain: "local", opset_import: ["": 20]> Twice (p) => (q) { q = Add (p, p) }""")
    model.graph.input[0].name = "x\x1b"
    path = tw.save(model, "model.bin", format="protobuf")
    facts = tw.json("inspect", path)
    assert facts["inputs"] == [
        {"name": "x\x1b", "type": "f32", "shape": ["batch", 3, None]},
        {"name": "c", "type": "bool", "shape": []},
        {"name": "words", "type": "string", "shape": None},
    ]
    assert facts["outputs"] == [{"name": "y", "type": "f32", "shape": ["batch"]}]
    assert (facts["opsets"], facts["weights"]) == ({"ai.onnx": 20, "local": 1}, {"f32": 3})
    assert [(op["name"], op["nodes"], op["supported"]) for op in facts["operators"]] == [
        ("Add", 2, True),
        ("If", 1, True),
        ("local::Foo", 1, False),
    ]
    text = tw("inspect", path).stdout
    assert re.search(r"^input +x\\x1b +f32 +batch x 3 x \?$", text, re.M)
    assert re.search(r"^unsupported +local::Foo$", text, re.M)


def test_inspect_says_what_a_file_is_not(tw, model):
    (tw.folder / "page.onnx").write_text("<html>")
    tw.fails("inspect", "page.onnx", mentions=["page.onnx", "web page"])
    tw.fails("inspect", "absent.onnx", mentions=["absent.onnx"])
    tw.fails("inspect", model, "--extract", "code", mentions=["compile it first"])


def test_bench_takes_turns_with_another_package(tw, g):
    def power(name, steps):
        g = Graph()
        x = g.input(96, 96)
        for _ in range(steps):
            x = g.op("MatMul", x, x)
        g.output(x)
        return tw.compile(tw.save(g), name=name)

    short, long = power("short.twp", 1), power("long.twp", 3)
    report = tw.json("bench", short, "--against", long, "--runs", 1)
    # With one round, the ratio is that of the two times, whatever they are.
    rival = report["against"]
    assert (report["runs"], rival["rounds"], report["launches"]) == (1, 1, 1)
    assert rival["speed_up"] == pytest.approx(rival["median_ms"] / report["median_ms"])
    assert "speed-up" in tw("bench", short, "--against", long, "--runs", 2).stdout
    g.output(g.op("Relu", g.input(96, 95)))
    tw.fails("bench", short, "--against", tw.compile(tw.save(g)), mentions=["inputs differ"])


def test_bench_json(tw, cnn, package):
    report = tw.json("bench", package, "--inputs", tw.save_inputs(cnn.inputs), "--runs", 7)
    assert report["runs"] == 7
    assert 0 < report["min_ms"] <= report["median_ms"]
    assert report["load_ms"] > 0
    assert report["launches"] >= report["kernels"] == len(tw.json("inspect", package)["kernels"])
    assert report["tuned_kernels"] == 0


def test_profile_traces_kernels_to_their_nodes(tw, package):
    steps = tw.bench(package, "--profile")["profile"]
    for node in ["stem", "body", "logits"]:
        assert any(
            node in step["nodes"] and min(step["ms"], step["gflops"], step["gbps"]) > 0
            for step in steps
        )
    table = tw("bench", package, "--profile", "--runs", 2).stdout
    assert all(word in table for word in ["GFLOP/s", "GB/s", "body", steps[0]["kernel"]])


def test_trace_has_each_step_of_each_run(tw, package):
    steps = tw.json("inspect", package)["steps"]
    assert "profile" not in tw.bench(package, "--trace", "trace.json")
    events = json.loads((tw.folder / "trace.json").read_text())["traceEvents"]
    for track, count in [(1, 2), (2, 2 * steps)]:
        slices = [event for event in events if event["ph"] == "X" and event["tid"] == track]
        assert len(slices) == count
        # Perfetto drops a slice that overlaps another in part.
        assert all(0 < a["dur"] <= b["ts"] - a["ts"] for a, b in pairwise(slices))
    assert "stem" in slices[0]["args"]["nodes"]
    tw.fails("bench", package, "--trace", "absent/trace.json", mentions=["absent"])

"""Measures a language model that keeps its caches on the device."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx

import tilewright
from benchmark import models, packages
from benchmark.decoders import Decoder, LlamaCpp, Logits, OnnxRuntime, Ours, Tokens
from benchmark.turns import Spread, alternate

MODELS = list(models.LANGUAGE_MODELS)
DEPTHS = (128, 2048)
PROMPT = 512
# Tokens that a turn decodes, that fill a cache at a time, and that the answers are compared on.
TURN, CHUNK, COMPARED = 24, 64, 200
PERPLEXITY_TOLERANCE = 0.01


@dataclass(frozen=True)
class Race:
    task: str
    tokens_a_second: float
    speed_over: Mapping[str, Spread]


@dataclass(frozen=True)
class Figures:
    model: str
    races: list[Race]
    same_greedy_tokens: int  # Before the first that differs from ONNX Runtime's.
    perplexity_over_onnx_runtime: float
    package_over_model: float
    memory_over_weights_and_cache: float

    @property
    def is_right(self) -> bool:
        is_close = abs(self.perplexity_over_onnx_runtime - 1) <= PERPLEXITY_TOLERANCE
        return is_close and ("4bit" in self.model or self.same_greedy_tokens == COMPARED)


def compile_for(path: Path, device: str, out: Path) -> Path:
    flags = [f"--target={device}", "--db=none", "--no-self-check", "-o", str(out)]
    state = "--state=present.*=past_key_values.*"
    packages.execute([packages.PROGRAM, "compile", path, state, *flags])
    return out


def load(package: Path, device: str) -> Ours:
    return Ours(tilewright.load(package, device, database=False, fallback=False))


def with_last_logits(path: Path, copy: Path) -> Path:
    """A copy that gives the logits after the last token alone, as llama.cpp does."""
    model = onnx.load(path)
    graph = model.graph
    (last,) = (node for node in graph.node if "logits" in node.output)
    last.output[0] = "all_logits"
    bounds = {"last_start": -1, "last_end": 2**62, "last_axis": 1}
    graph.initializer.extend(
        onnx.numpy_helper.from_array(np.array([value]), name) for name, value in bounds.items()
    )
    graph.node.append(onnx.helper.make_node("Slice", ["all_logits", *bounds], ["logits"]))
    onnx.save(model, copy)
    return copy


def fill(decoder: Decoder, text: Tokens) -> None:
    decoder.rewind(0)
    for start in range(0, len(text), CHUNK):
        decoder(text[start : start + CHUNK])


def time_steps(decoder: Decoder, past: int, steps: Sequence[Tokens]) -> float:
    """The median seconds for each token."""
    decoder.rewind(past)
    times = []
    for tokens in steps:
        start = time.perf_counter()
        decoder(tokens)
        times.append((time.perf_counter() - start) / len(tokens))
    return statistics.median(times)


def race(task: str, turns: Mapping[str, Callable[[], float]], rounds: int) -> Race:
    times = alternate(turns, rounds)
    ours = times.pop("ours")
    over = {name: Spread.of_ratios(theirs, ours) for name, theirs in times.items()}
    return Race(task, 1 / statistics.median(ours), over)


def greedy(decoder: Decoder, prompt: Tokens) -> Tokens:
    decoder.rewind(0)
    tokens = [prompt]
    for _ in range(COMPARED):
        tokens.append(decoder(tokens[-1])[-1:].argmax(-1))
    return np.concatenate(tokens[1:])


def logits_of(decoder: Decoder, text: Tokens, prompt: int, steps: int) -> Logits:
    """Of a prompt, and then of single steps."""
    decoder.rewind(0)
    parts = np.split(text[: prompt + steps], range(prompt, prompt + steps))
    return np.concatenate([decoder(tokens) for tokens in parts])


def perplexity(decoder: Decoder, text: Tokens) -> float:
    logits = logits_of(decoder, text, PROMPT, COMPARED)
    logits -= logits.max(-1, keepdims=True)
    chosen = logits[np.arange(len(logits)), text[1 : len(logits) + 1]]
    return float(np.exp(np.mean(np.log(np.exp(logits).sum(-1)) - chosen)))


def resident_bytes() -> int:
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return 1024 * int(status["VmRSS"].split()[0])


def memory_ratio(package: Path, device: str, text: Tokens) -> float:
    """What a fresh process gains by loading the package and decoding after the text."""
    before = resident_bytes()
    model = tilewright.load(package, device, database=False, fallback=False)
    decoder = Ours(model)
    fill(decoder, text[:-1])
    decoder(text[-1:])
    caches = [tensor for tensor in model.signature.inputs if tensor.is_state]
    each = sum(t.nbytes // length.typical for t in caches if (length := t.dimensions[2]))
    return (resident_bytes() - before) / (package.stat().st_size + each * len(text))


def measure(name: str, device: str, rounds: int, scratch: Path) -> Figures:
    if name not in MODELS:
        sys.exit(f"error: no language model '{name}'; choose from {', '.join(MODELS)}")
    path = models.locate(name)
    text = models.sample_inputs(path)["text"]
    package = compile_for(path, device, scratch / "model.twp")
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        memory = fresh.submit(memory_ratio, package, device, text[: max(DEPTHS)]).result()
    ours, rival = load(package, device), OnnxRuntime(path)
    engines: Mapping[str, Decoder] = {"ours": ours, "ONNX Runtime": rival}
    llama = LlamaCpp(models.LANGUAGE_MODELS[name].source) if "4bit" in name else None
    print(f"Timing {name}", file=sys.stderr)
    races = []
    for past in DEPTHS:
        steps = np.split(text[past : past + TURN], TURN)
        turns: dict[str, Callable[[], float]] = {}
        for label, engine in engines.items():
            fill(engine, text[:past])
            turns[label] = partial(time_steps, engine, past, steps)
        if llama:
            turns["llama.cpp"] = partial(llama.seconds, past, 0, TURN)
        races.append(race(f"decoding after {past}", turns, rounds))

    def prompting(engine: Decoder) -> float:
        return min(time_steps(engine, 0, [text[:PROMPT]]) for _ in range(2))

    turns = {label: partial(prompting, engine) for label, engine in engines.items()}
    races.append(race(f"a prompt of {PROMPT}", turns, rounds))
    if llama:
        copy = with_last_logits(path, scratch / "last.onnx")
        last = load(compile_for(copy, device, scratch / "last.twp"), device)
        turns = {
            "ours": partial(prompting, last),
            "llama.cpp": partial(llama.seconds, 0, PROMPT, 0),
        }
        races.append(race("the same, last logits only", turns, rounds))

    agreed = greedy(ours, text[:CHUNK]) == greedy(rival, text[:CHUNK])
    return Figures(
        name,
        races,
        int(np.cumprod(agreed).sum()),
        perplexity(ours, text) / perplexity(rival, text),
        package.stat().st_size / path.stat().st_size,
        memory,
    )


def describe(figures: Figures) -> str:
    lines = [figures.model]
    for found in figures.races:
        over = [
            f"over {rival} {spread.median:.2f} ({spread.low:.2f} to {spread.high:.2f})"
            for rival, spread in found.speed_over.items()
        ]
        lines += [f"{found.task}: {found.tokens_a_second:.0f} tokens a second; {'; '.join(over)}"]
    lines += [
        f"greedy tokens as ONNX Runtime's: {figures.same_greedy_tokens} of {COMPARED}",
        f"perplexity over ONNX Runtime's: {figures.perplexity_over_onnx_runtime:.4f}",
        f"package over model: {figures.package_over_model:.2f}",
        f"memory over weights and cache: {figures.memory_over_weights_and_cache:.2f}",
    ]
    return "\n  ".join(lines)


def report(names: Sequence[str], device: str, rounds: int, as_json: bool) -> None:
    seen = []
    for name in names:
        with TemporaryDirectory(prefix="tilewright-bench-") as scratch:
            seen.append(measure(name, device, rounds, Path(scratch)))
        if not as_json:
            print(describe(seen[-1]), flush=True)
    if as_json:
        print(json.dumps([asdict(figures) for figures in seen], indent=2))
    if wrong := [figures.model for figures in seen if not figures.is_right]:
        sys.exit(f"error: too far from ONNX Runtime's answers: {', '.join(wrong)}")

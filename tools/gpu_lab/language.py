"""Checks a language model's stream against ONNX Runtime on the CPU, and times it."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import onnx

import tilewright
from benchmark.baseline import TOLERANCE, relative_error
from benchmark.decoders import OnnxRuntime, Ours, Tokens
from benchmark.language import DEPTHS, PROMPT, TURN, fill, logits_of, time_steps
from benchmark.models import QUANTIZED_TOLERANCE
from benchmark.turns import Spread, alternate
from gpu_lab import llama, trials
from gpu_lab.kit import Facts, Kit

TOLERANCES = {"f32": TOLERANCE, "4bit": QUANTIZED_TOLERANCE}


def export(kit: Kit, name: str, weights: str, product: str) -> Facts:
    draft = kit.work / f"{name}-{weights}.part"
    onnx.save(llama.create(llama.SIZES[name], is_narrow=weights == "4bit"), draft)
    draft.rename(product)
    return {}


def speeds(decoders: dict[str, Ours], text: Tokens, rounds: int) -> dict[str, dict[str, Facts]]:
    """In tokens a second, by decoder and task."""
    tasks = {f"in a prompt of {PROMPT}": (0, [text[:PROMPT]])}
    tasks |= {f"after {past}": (past, np.split(text[past : past + TURN], TURN)) for past in DEPTHS}
    found: dict[str, dict[str, Facts]] = {label: {} for label in decoders}
    for task, (past, steps) in tasks.items():
        turns = {label: partial(time_steps, each, past, steps) for label, each in decoders.items()}
        for label, decoder in decoders.items():
            fill(decoder, text[:past])
            turns[label]()
        for label, seconds in alternate(turns, rounds).items():
            found[label][task] = asdict(Spread.of([1 / time for time in seconds]))
    return found


def decode(
    kit: Kit, device: Facts, name: str, weights: str, model: str, package: str, rounds: int
) -> Facts:
    text = np.random.default_rng(0).integers(0, llama.SIZES[name].vocabulary, max(DEPTHS) + TURN)
    load = partial(tilewright.load, package, device["address"], fallback=False)
    decoders = {"untuned": Ours(load(database=False))}
    if trials.database(kit).exists():
        decoders["tuned"] = Ours(load(database=trials.database(kit)))
    rates = speeds(decoders, text, rounds)
    answer = partial(logits_of, text=text, prompt=DEPTHS[0] - 4, steps=8)
    expected = {"logits": answer(OnnxRuntime(Path(model)))}
    streams, faults = {}, []
    for label, decoder in decoders.items():
        error = relative_error({"logits": answer(decoder)}, expected)
        if not error <= TOLERANCES[weights]:
            faults.append(f"{label} is {error:.1e} from ONNX Runtime's answer")
        streams[label] = {
            "tokens_a_second": rates[label],
            "error": error if np.isfinite(error) else None,
        }
    return {"rounds": rounds, "streams": streams, "faults": faults}

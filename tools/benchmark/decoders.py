"""A language model in Tilewright, in ONNX Runtime and in llama.cpp, each fed as its users do."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime import OrtValue

import tilewright
from benchmark import models
from benchmark.baseline import Baseline
from benchmark.peak import CORES
from bootstrap import conda
from bootstrap.folders import CACHE

Tokens = NDArray[np.int64]
Logits = NDArray[np.float32]

LONGEST = 2304


class Decoder(Protocol):
    def __call__(self, tokens: Tokens) -> Logits:
        """Takes in more tokens, and gives the logits after each."""

    def rewind(self, length: int) -> None: ...


def feed_for(tokens: Tokens, past: int, names: list[str]) -> dict[str, Tokens]:
    total = past + len(tokens)
    feed = {
        "input_ids": tokens[None],
        "attention_mask": np.ones((1, total), np.int64),
        "position_ids": np.arange(past, total)[None],
    }
    return {name: array for name, array in feed.items() if name in names}


class Ours:
    def __init__(self, model: tilewright.Model) -> None:
        self.stream = model.stream()
        self._names = [tensor.name for tensor in self.stream.signature.inputs]

    def __call__(self, tokens: Tokens) -> Logits:
        logits: Logits = self.stream(**feed_for(tokens, self.stream.length, self._names))[0]
        return logits

    def rewind(self, length: int) -> None:
        self.stream.rewind(length)


class OnnxRuntime:
    """Its caches stay in its own memory. Those of GroupQueryAttention are updated in place, as
    onnxruntime-genai has them."""

    def __init__(self, path: Path) -> None:
        graph = onnx.load(path).graph
        grouped = [node for node in graph.node if node.op_type == "GroupQueryAttention"]
        self._in_place = bool(grouped)
        self._session = Baseline(path, {}).session
        self._names = [port.name for port in self._session.get_inputs()]
        self._pasts = [name for name in self._names if name.startswith("past_key_values")]
        _, heads, _, width = self._session.get_inputs()[-1].shape
        if not isinstance(width, int):
            cosines = next(t for t in graph.initializer if t.name == grouped[0].input[7])
            width = 2 * cosines.dims[1]
        shape = (1, heads, LONGEST if self._in_place else 0, width)
        self._caches = [OrtValue.ortvalue_from_numpy(np.zeros(shape, "f")) for _ in self._pasts]
        self._length = 0

    def __call__(self, tokens: Tokens) -> Logits:
        binding = self._session.io_binding()
        for name, array in feed_for(tokens, self._length, self._names).items():
            binding.bind_cpu_input(name, array)
        binding.bind_output("logits")
        for past, cache in zip(self._pasts, self._caches, strict=True):
            present = past.replace("past_key_values", "present")
            binding.bind_ortvalue_input(past, cache)
            if self._in_place:
                binding.bind_ortvalue_output(present, cache)
            else:
                binding.bind_output(present)
        self._session.run_with_iobinding(binding)
        # The outputs belong to the binding.
        self._binding = binding
        outputs = binding.get_outputs()
        self._length += len(tokens)
        if not self._in_place:
            self._caches = list(outputs)[1:]
        logits: Logits = outputs[0].numpy()[0]
        return logits

    def rewind(self, length: int) -> None:
        self._length = length
        if not self._in_place:
            kept = (cache.numpy()[:, :, :length].copy() for cache in self._caches)
            self._caches = list(map(OrtValue.ortvalue_from_numpy, kept))


class LlamaCpp:
    """With every weight in Q4_0, the embedding too. conda-forge's build uses no AVX on x86, so a
    `llama-bench` on the PATH is timed in its place."""

    def __init__(self, repository: str) -> None:
        folder = conda.install("llama.cpp") or sys.exit("error: llama.cpp could not be installed")
        self._bench = shutil.which("llama-bench") or folder / "bin/llama-bench"
        print(f"llama.cpp is {self._bench}", file=sys.stderr)
        self._path = CACHE / "models" / f"{Path(repository).name}-q4_0.gguf"
        if self._path.exists():
            return
        wide = self._path.with_suffix(".f32")
        if not models.export(models.Recipe(repository, "gguf"), wide):
            sys.exit(f"error: could not export {repository}")
        self._run(folder / "bin/llama-quantize", "--pure", wide, wide.with_suffix(".draft"), "Q4_0")
        wide.with_suffix(".draft").replace(self._path)
        wide.unlink()

    def _run(self, *arguments: Any) -> str:
        command = list(map(str, arguments))
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def seconds(self, past: int, prompt: int, generated: int) -> float:
        """For each token, with the better of its two attentions."""
        flags = ["-m", self._path, "-t", CORES, "-r", 2, "-fa", "0,1", "-o", "json"]
        results = self._run(self._bench, *flags, "-d", past, "-p", prompt, "-n", generated)
        return min(1 / float(result["avg_ts"]) for result in json.loads(results))

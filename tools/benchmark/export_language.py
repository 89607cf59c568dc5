"""Makes a language model's files as its users do. Runs in the `language` environment."""

import argparse
import subprocess
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from tempfile import TemporaryDirectory

import gguf
import numpy as np
import onnx
import transformers
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from benchmark.baseline import Arrays
from benchmark.models import publish
from bootstrap.folders import environment

BLOCK = 32


def with_optimum(repository: str, scratch: Path) -> onnx.ModelProto:
    command = [str(environment("optimum") / "bin/optimum-cli"), "export", "onnx", "-m", repository]
    subprocess.run([*command, "--task", "text-generation-with-past", str(scratch)], check=True)
    return onnx.load(scratch / "model.onnx")


def with_quantizer(repository: str, scratch: Path) -> onnx.ModelProto:
    """The activations stay in f32, as they do by default."""
    quantizer = MatMulNBitsQuantizer(
        with_optimum(repository, scratch), block_size=BLOCK, is_symmetric=True
    )
    quantizer.process()
    model: onnx.ModelProto = quantizer.model.model
    return model


def with_builder(precision: str, repository: str, scratch: Path) -> onnx.ModelProto:
    """At 4 bits, its files ask for activations of 8."""
    flags = ["-m", repository, "-p", precision, "-e", "cpu", "--extra_options", "hf_token=false"]
    folders = ["-o", str(scratch), "-c", str(scratch / "cache")]
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
    subprocess.run([*builder, *flags, *folders], check=True)
    return onnx.load(scratch / "model.onnx")


def write_gguf(repository: str, path: Path) -> None:
    """A Llama's weights in f32 with no vocabulary, which is all that llama.cpp needs to time it."""
    model = transformers.AutoModelForCausalLM.from_pretrained(repository)
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        writer.add_tensor(names.get_name(name, [".weight"]), weight.detach().float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def tokenize(repository: str) -> Arrays:
    """Some pages of Python's manual."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    return {"text": np.array(tokenizer.encode(" ".join(topics["types"].split()))[:4096])}


EXPORTERS: Mapping[str, Callable[[str, Path], onnx.ModelProto]] = {
    "optimum": with_optimum,
    "optimum-4bit": with_quantizer,
    "builder": partial(with_builder, "fp32"),
    "builder-4bit": partial(with_builder, "int4"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exporter", choices=[*EXPORTERS, "gguf"])
    parser.add_argument("source")
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory(dir=options.output.parent) as folder, TemporaryDirectory() as scratch:
        draft = Path(folder) / options.output.name
        if options.exporter == "gguf":
            write_gguf(options.source, draft)
            draft.replace(options.output)
            return
        onnx.save(EXPORTERS[options.exporter](options.source, Path(scratch)), draft)
        publish(draft, tokenize(options.source), "pretrained", options.output)


if __name__ == "__main__":
    main()

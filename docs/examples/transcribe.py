"""Turns up to 30 seconds of English in a 16-bit WAV file into text, with Whisper tiny."""

import argparse
import sys
import wave
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from scipy.signal import resample_poly
from transformers import WhisperProcessor

import tilewright

REPOSITORY = "Xenova/whisper-tiny"
RATE = 16000
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
MOST_TOKENS = 440


def read_sound(path: str) -> Any:
    with wave.open(path) as file:
        if file.getsampwidth() != 2 or file.getnframes() > 30 * file.getframerate():
            sys.exit(f"error: {path}: expected at most 30 seconds of 16-bit samples")
        frames = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        samples = frames.reshape(-1, file.getnchannels()).mean(1) / 32768
        return resample_poly(samples, RATE, file.getframerate())


def transcribe(path: str) -> str:
    processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
    features = processor(read_sound(path), sampling_rate=RATE)["input_features"]
    encoder = tilewright.compile(hf_hub_download(REPOSITORY, "onnx/encoder_model.onnx"))
    decoder = tilewright.compile(hf_hub_download(REPOSITORY, "onnx/decoder_model_merged.onnx"))

    # One file holds two graphs, and `use_cache_branch` chooses between them in each run.
    feed = {
        tensor.name: np.zeros((1, tensor.shape[1], 0, tensor.shape[3]), np.float32)
        for tensor in decoder.signature.inputs
        if tensor.name.startswith("past_key_values.")
    }
    feed["encoder_hidden_states"] = encoder.run([features])["last_hidden_state"]
    tokens = processor.tokenizer.convert_tokens_to_ids(PROMPT)
    while tokens[-1] != processor.tokenizer.eos_token_id and len(tokens) < MOST_TOKENS:
        is_first = len(tokens) == len(PROMPT)
        new = tokens if is_first else tokens[-1:]
        outputs = decoder(input_ids=[new], use_cache_branch=[not is_first], **feed)
        for name in outputs.names:
            if name.startswith("present.") and (is_first or ".decoder." in name):
                feed[name.replace("present", "past_key_values")] = outputs[name]
        tokens.append(int(outputs["logits"][0, -1].argmax()))
    return str(processor.tokenizer.decode(tokens, skip_special_tokens=True)).strip()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sound", nargs="?", default="speech.wav")
    print(transcribe(parser.parse_args().sound))

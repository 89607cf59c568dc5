"""Speaks a sentence into a WAV file with a Piper voice. The program espeak-ng spells its sounds."""

import argparse
import json
import subprocess
import wave
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import tilewright

REPOSITORY = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def speak(text: str, path: Path) -> None:
    config = json.loads(Path(hf_hub_download(REPOSITORY, f"{VOICE}.json")).read_bytes())
    command = ["espeak-ng", "-q", "--ipa", "-v", config["espeak"]["voice"], "--stdin"]
    sounds = ", ".join(subprocess.check_output(command, input=text, text=True).splitlines())
    numbers = config["phoneme_id_map"]
    # The voice takes a start mark, a pause mark after each symbol, and an end mark.
    marked = "_".join(["^", *(symbol for symbol in f"{sounds}." if symbol in numbers), "$"])
    tokens = [number for symbol in marked for number in numbers[symbol]]
    scales = [config["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")]

    # How long the sound is depends on the data, and so does the output's shape.
    model = tilewright.compile(hf_hub_download(REPOSITORY, VOICE))
    (samples,) = model.run([[tokens], [len(tokens)], scales], seed=0)

    with wave.open(str(path), "wb") as file:
        file.setnchannels(1)
        file.setsampwidth(2)
        file.setframerate(config["audio"]["sample_rate"])
        file.writeframes((np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="?", default="We walk along the river every morning.")
    parser.add_argument("-o", "--output", type=Path, default=Path("speech.wav"))
    options = parser.parse_args()
    speak(options.text, options.output)

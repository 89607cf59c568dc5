"""Chats with a language model, and prints each answer as it comes.

Make the model's folder with either of:

    optimum-cli export onnx -m HuggingFaceTB/SmolLM2-135M-Instruct smollm2
    python -m onnxruntime_genai.models.builder -m HuggingFaceTB/SmolLM2-135M-Instruct \\
        -p int4 -e cpu -o smollm2
"""

import argparse
import sys
from collections.abc import Iterator
from os.path import commonprefix
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer

import tilewright

LONGEST_ANSWER = 400
# A long prompt goes in by parts, as the model gives logits for each token of it.
PART = 256


class Chat:
    def __init__(self, model: Path, tokenizer: str | Path) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(tokenizer)
        self.stream = tilewright.compile(model, state={"present.*": "past_key_values.*"}).stream()
        self.messages: list[dict[str, str]] = []
        self.seen: list[int] = []  # The tokens that the stream holds.

    def after(self, tokens: list[int]) -> int:
        """Takes in the tokens, and gives the likeliest next one."""
        past = len(self.seen)
        inputs = {
            "input_ids": [tokens],
            "attention_mask": np.ones((1, past + len(tokens)), np.int64),
            "position_ids": np.arange(past, past + len(tokens))[None],
        }
        logits = self.stream(*(inputs[tensor.name] for tensor in self.stream.signature.inputs))
        self.seen += tokens
        return int(logits[0, -1].argmax())

    def answer(self, question: str) -> Iterator[str]:
        self.messages.append({"role": "user", "content": question})
        prompt = self.tokenizer.apply_chat_template(
            self.messages, add_generation_prompt=True, return_dict=False
        )
        # The stream already holds most of the talk so far.
        self.seen = list(commonprefix([self.seen, prompt[:-1]]))
        self.stream.rewind(len(self.seen))
        for first in range(len(self.seen), len(prompt), PART):
            token = self.after(prompt[first : first + PART])

        text = ""
        while (
            token != self.tokenizer.eos_token_id and len(self.seen) < len(prompt) + LONGEST_ANSWER
        ):
            token = self.after([token])
            # A character may take several tokens.
            longer = self.tokenizer.decode(self.seen[len(prompt) :]).rstrip("\ufffd")
            yield longer[len(text) :]
            text = longer
        self.messages.append({"role": "assistant", "content": text})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="holds model.onnx and the tokenizer's files")
    folder = parser.parse_args().folder
    chat = Chat(folder / "model.onnx", folder)
    print("> ", end="", flush=True)
    for line in sys.stdin:
        for piece in chat.answer(line.strip()):
            print(piece, end="", flush=True)
        print("\n> ", end="", flush=True)

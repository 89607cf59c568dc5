"""Fine-tunes MiniLM to tell which module of Python's library a sentence of its manual is from.

The sentences are the docstrings of the Python that runs this, so only the model is downloaded.

    python fine_tune.py [DEVICE]
"""

import importlib
import inspect
import sys
from typing import Any

import torch
from tqdm import tqdm
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import tilewright

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
MODULES = ["decimal", "logging", "os", "tarfile", "threading"]
TOKENS, BATCH, EPOCHS = 24, 16, 3


def first_lines(name: str) -> list[str]:
    """Of the module's functions and classes, and of their methods."""
    members = [m for _, m in inspect.getmembers(importlib.import_module(name), callable)]
    members += [m for kind in members if inspect.isclass(kind) for m in vars(kind).values()]
    texts = {inspect.getdoc(member) or "" for member in members if callable(member)}
    return sorted({text.partition("\n")[0] for text in texts if " " in text})


def load() -> tuple[dict[str, torch.Tensor], torch.Tensor]:
    """Those lines that only one module has, shuffled. Their labels are its number."""
    lines = [first_lines(name) for name in MODULES]
    pairs = [
        (line, n)
        for n, own in enumerate(lines)
        for line in own
        if sum(line in other for other in lines) == 1
    ]
    texts, labels = zip(*(pairs[n] for n in torch.randperm(len(pairs))), strict=True)
    # Each shape is compiled apart, so all batches are padded to one length.
    tokens = AutoTokenizer.from_pretrained(REPOSITORY)(
        list(texts), padding="max_length", truncation=True, max_length=TOKENS, return_tensors="pt"
    )
    return dict(tokens), torch.tensor(labels)


def loss(outputs: Any, labels: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.cross_entropy(outputs.logits, labels)


def fine_tune(device: str | None) -> tuple[float, float]:
    """Returns the accuracy on held-out lines, before and after."""
    torch.manual_seed(0)
    tokens, labels = load()
    net = AutoModelForSequenceClassification.from_pretrained(REPOSITORY, num_labels=len(MODULES))
    held_out = len(labels) // 5

    def accuracy() -> float:
        with torch.no_grad():
            scores = net.eval()(**{name: x[:held_out] for name, x in tokens.items()}).logits
        return float((scores.argmax(1) == labels[:held_out]).float().mean())

    before, rest = accuracy(), len(labels) - held_out
    batches = [b for _ in range(EPOCHS) for b in (held_out + torch.randperm(rest)).split(BATCH)]
    optimiser = torch.optim.AdamW(net.train().parameters(), lr=1e-4)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(batches))
    with tilewright.training(net, loss, optimiser, clip=1.0, device=device) as step:
        for batch in (bar := tqdm(batches, unit="step")):
            value = step({name: x[batch] for name, x in tokens.items()}, labels[batch])
            schedule.step()
            bar.set_postfix(loss=f"{value:.3f}", refresh=False)
    return before, accuracy()


if __name__ == "__main__":
    before, after = fine_tune(sys.argv[1] if sys.argv[1:] else None)
    print(f"Of the held-out lines, {before:.0%} were right before, and {after:.0%} are now")

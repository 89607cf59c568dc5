"""Prints the digit that digits.onnx read, and its speed before and after tuning.

It uses the standard library only, so that tools/quickstart needs nothing from pip. With NumPy, the
output is `numpy.load("result.npz")["probabilities"]`.
"""

import argparse
import json
import struct
import zipfile
from functools import partial
from pathlib import Path
from statistics import median, quantiles

DIGITS = struct.Struct("<10f")


def read_probabilities(path: Path) -> tuple[float, ...]:
    # An .npz is a zip of .npy files, and each of those ends with its values.
    with zipfile.ZipFile(path) as archive:
        return DIGITS.unpack(archive.read("probabilities.npy")[-DIGITS.size :])


def read_times(reports: list[Path]) -> list[float]:
    return [json.loads(path.read_text())["median_ms"] for path in reports]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("result", type=Path, help="the output of `tilewright run`")
    add = partial(parser.add_argument, type=Path, nargs="+", required=True)
    add("--untuned", help="the output of `tilewright bench --json` in each round")
    add("--tuned", help="the same for the tuned package")
    options = parser.parse_args()

    probabilities = read_probabilities(options.result)
    best = max(probabilities)
    device = json.loads(options.tuned[0].read_text())["device"]
    before, after = read_times(options.untuned), read_times(options.tuned)
    speeds = [first / second for first, second in zip(before, after, strict=True)]
    low, speed, high = quantiles(speeds)
    print(f"Prediction:    {probabilities.index(best)}, with probability {best:.3f}")
    print(f"Device:        {device}")
    print(f"Before tuning: {median(before):.3f} ms")
    print(f"After tuning:  {median(after):.3f} ms")
    print(f"Speed-up:      {speed:.2f}, with half of the rounds from {low:.2f} to {high:.2f}")


if __name__ == "__main__":
    main()

"""Prints the digit that digits.onnx read, and its speed before and after tuning.

It uses the standard library only, so that tools/quickstart needs nothing from pip. With NumPy, the
output is `numpy.load("result.npz")["probabilities"]`.
"""

import argparse
import json
import struct
import zipfile
from pathlib import Path

DIGITS = struct.Struct("<10f")


def read_probabilities(path: Path) -> tuple[float, ...]:
    # An .npz is a zip of .npy files, and each of those ends with its values.
    with zipfile.ZipFile(path) as archive:
        return DIGITS.unpack(archive.read("probabilities.npy")[-DIGITS.size :])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("result", type=Path, help="the output of `tilewright run`")
    parser.add_argument("untuned", type=Path, help="the output of `tilewright bench --json`")
    parser.add_argument("tuned", type=Path, help="the same for the tuned package")
    options = parser.parse_args()

    probabilities = read_probabilities(options.result)
    best = max(probabilities)
    untuned = json.loads(options.untuned.read_text())
    tuned = json.loads(options.tuned.read_text())
    speedup = untuned["median_ms"] / tuned["median_ms"]
    print(f"Prediction:    {probabilities.index(best)}, with probability {best:.3f}")
    print(f"Device:        {tuned['device']}")
    print(f"Before tuning: {untuned['median_ms']:.3f} ms")
    print(f"After tuning:  {tuned['median_ms']:.3f} ms ({speedup:.2f} times the speed)")


if __name__ == "__main__":
    main()

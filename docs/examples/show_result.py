"""Prints the digit that digits.onnx read, from the output of `tilewright run`.

It uses the standard library only, so that tools/quickstart needs nothing from pip. With NumPy, the
output is `numpy.load("result.npz")["probabilities"]`.
"""

import struct
import sys
import zipfile

DIGITS = struct.Struct("<10f")

# An .npz is a zip of .npy files, and each of those ends with its values.
with zipfile.ZipFile(sys.argv[1]) as archive:
    probabilities = DIGITS.unpack(archive.read("probabilities.npy")[-DIGITS.size :])
best = max(probabilities)
print(f"The digit is {probabilities.index(best)}, with probability {best:.3f}")

"""Measures Tilewright against other engines on whole models; tools/bench runs it."""

import os

# Both engines would otherwise report their use to their makers, from the moment they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

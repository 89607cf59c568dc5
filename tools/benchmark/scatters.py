"""Models that make a table, add rows into it, and look some up. They show what a scatter costs."""

from pathlib import Path

import numpy as np
import onnx

from benchmark.baseline import Arrays

WIDTH = 32


def write_scatter(rows: int, updates: int, path: Path) -> Arrays:
    """With no updates, there is no scatter. Returns the inputs."""
    scatter = 'table = ScatterND <reduction = "add"> (made, places, values)'
    declared = f"int64[{updates},1] places, float[{updates},{WIDTH}] values,"
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 20]>
        main (float[{rows},1] keys, float[{WIDTH}] scales, {declared if updates else ""}
              int64[64] wanted) => (float[64,{WIDTH}] found) {{
            made = Mul (keys, scales)
            {scatter if updates else "table = Identity (made)"}
            found = Gather (table, wanted)
        }}""")
    random = np.random.default_rng(1)
    places = random.integers(0, rows, (max(updates, 64), 1))
    arrays: Arrays = {
        "keys": random.standard_normal((rows, 1), np.float32),
        "scales": random.standard_normal(WIDTH, np.float32),
        "places": places[:updates],
        "values": random.standard_normal((updates, WIDTH), np.float32),
        "wanted": places[:64, 0],
    }
    path.write_bytes(model.SerializeToString())
    return {port.name: arrays[port.name] for port in model.graph.input}

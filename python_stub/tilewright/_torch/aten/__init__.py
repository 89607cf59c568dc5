"""Compiles graphs of ATen operators, such as AOTAutograd's, whose weights are inputs.

Each operator is written over `builder.Value`, whose nodes the compiler imports as it does any
model's. `lowering` walks a graph, `executable` compiles the result, and `program` runs that.
"""

from tilewright._torch.aten import indexing, layers, norms, pointwise, pools, shapes

__all__ = ["indexing", "layers", "norms", "pointwise", "pools", "shapes"]

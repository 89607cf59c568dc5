"""ONNX's standard backend interface, as `onnx.backend.test` and other tools expect it.

Its device "CPU" means Tilewright's default device. An address such as "opencl:1" names one.
"""

from collections.abc import Mapping
from typing import Any

import onnx
from onnx import helper
from onnx.backend import base

from tilewright._devices import devices
from tilewright._errors import InputError
from tilewright._onnx_session import InferenceSession
from tilewright._tensors import as_array, as_list

__all__ = ["Backend", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class BackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        if not isinstance(inputs, Mapping):
            names, values = [port.name for port in self._session.get_inputs()], as_list(inputs)
            if len(values) != len(names):
                raise InputError(f"expected the inputs {names}, but found {len(values)}")
            inputs = dict(zip(names, values, strict=True))
        outputs = base.namedtupledict("Outputs", [p.name for p in self._session.get_outputs()])
        return tuple.__new__(outputs, self._session.run(None, inputs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device == "CPU" or device in (found.address for found in devices())

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        # ONNX's runner passes its own tolerances here too.
        options = {key: value for key, value in kwargs.items() if key not in ("rtol", "atol")}
        selector = None if device == "CPU" else device
        return BackendRep(InferenceSession(model, device=selector, **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        arrays = dict(zip(filter(None, node.input), map(as_array, as_list(inputs)), strict=True))
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        results = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        version = kwargs.pop("opset_version", onnx.defs.onnx_opset_version())
        graph = helper.make_graph([node], "node", ports, results)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", version)])
        return cls.prepare(model, device, **kwargs).run(arrays)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device

"""Write an ONNX graph as arithmetic on its tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ... import __version__
from ..._utils.extras import require

onnx = require("onnx", "onnx")

FLOAT, DOUBLE, TEXT = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.STRING
INTEGER, BOOLEAN = onnx.TensorProto.INT64, onnx.TensorProto.BOOL
_OPSETS = {"": 18, "ai.onnx.ml": 3}
_IR_VERSION = 8  # the oldest that these opsets allow; onnx's default is too new for many runtimes
_MAX_BYTES = 2 * 10**9  # of constants; the file is one protobuf message, which holds under 2 GiB


@dataclass(frozen=True)
class Tensor:
    """An operand that is not a Tensor becomes a constant: a double, unless it is a typed NumPy value."""

    graph: "Graph"
    name: str

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.op(kind, self, *others, **attributes)

    __add__, __sub__ = partialmethod(op, "Add"), partialmethod(op, "Sub")
    __mul__, __truediv__ = partialmethod(op, "Mul"), partialmethod(op, "Div")

    def shifted(self, offset: Any) -> "Tensor":
        """Add a constant of any size. ONNX Runtime drops an Add of a double that is 0 as a float."""
        return self.op("Sum", offset)

    def cast(self, to: int) -> "Tensor":
        return self.op("Cast", to=to)


def integers(*values: int) -> Any:
    """Axes, or a shape."""
    return np.array(values, np.int64)


def element_type(dtype: DTypeLike) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    def __init__(self, column_names: Sequence[str]) -> None:
        self._taken = set(column_names)  # inputs, outputs and all else share one space of names
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._n_bytes = 0

    def free_name(self, wanted: str) -> str:
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def input(self, name: str, element: int, doc: str) -> Tensor:
        self._inputs.append(onnx.helper.make_tensor_value_info(name, element, ["rows"], doc))
        return Tensor(self, name)

    def output(self, name: str, tensor: Tensor, element: int, *shape: int) -> None:
        name = self.free_name(name)
        self._nodes.append(onnx.helper.make_node("Identity", [tensor.name], [name]))
        self._outputs.append(onnx.helper.make_tensor_value_info(name, element, ["rows", *shape]))

    def constant(self, value: Any) -> Tensor:
        name = self.free_name(f"constant{len(self._constants)}")
        array = np.asarray(value, None if isinstance(value, np.ndarray | np.generic) else np.float64)
        self._n_bytes += array.nbytes
        if self._n_bytes > _MAX_BYTES:
            raise ValueError(
                f"The model is larger than the {_MAX_BYTES / 1e9:g} GB that an ONNX file holds. "
                "Fit it with a smaller n_estimators or smaller networks."
            )
        self._constants.append(onnx.numpy_helper.from_array(array, name))
        return Tensor(self, name)

    def op(self, kind: str, *operands: Any, **attributes: Any) -> Tensor:
        names = [(x if isinstance(x, Tensor) else self.constant(x)).name for x in operands]
        name = self.free_name(f"{kind}{len(self._nodes)}")
        self._nodes.append(onnx.helper.make_node(kind, names, [name], **attributes))
        return Tensor(self, name)

    def concat(self, tensors: Sequence[Tensor], axis: int) -> Tensor:
        return tensors[0] if len(tensors) == 1 else self.op("Concat", *tensors, axis=axis)

    def to_bytes(self, metadata: dict[str, str]) -> bytes:
        needed = {output.name for output in self._outputs}  # runtimes warn of whatever leads to no output
        for node in reversed(self._nodes):
            if node.output[0] in needed:
                needed.update(node.input)
        nodes = [node for node in self._nodes if node.output[0] in needed]
        constants = [constant for constant in self._constants if constant.name in needed]
        model = onnx.helper.make_model(
            onnx.helper.make_graph(nodes, "neuralbag", self._inputs, self._outputs, constants),
            opset_imports=[onnx.helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="neuralbag",
            producer_version=__version__,
        )
        onnx.helper.set_model_props(model, metadata)
        return model.SerializeToString()


def interpolated(x: Tensor, knots: Any, values: Any) -> Tensor:
    """`np.interp` of each line of (n, rows) doubles, with (n, n_knots) of the others, as a sum of ramps."""
    widths = np.maximum(np.diff(knots), 1e-30)[:, :, None]
    ramps = (x.op("Unsqueeze", integers(1)).shifted(-knots[:, :-1, None]) / widths).op("Clip", 0, 1)
    return (
        x.graph.op("MatMul", np.diff(values)[:, None], ramps)
        .op("Squeeze", integers(1))
        .shifted(values[:, :1])
    )

"""Arithmetic that writes an ONNX graph, so that a head's translation reads like the head."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from fewlabel.encoders.graph import IR_VERSION, OPSET, Graph

ML_OPS, ML_OPSET = "ai.onnx.ml", 2


class HeadGraph(Graph):
    """A graph of standard operators in float64, which a Gaussian process needs."""

    def output(self, name: str, value: str) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["items", None]))

    def serialized(self) -> bytes:
        graph = helper.make_graph(self.nodes, "fewlabel", self.inputs, self.outputs, self.constants)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(ML_OPS, ML_OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        self.constants.append(numpy_helper.from_array(array, name := f"constant{len(self.constants)}"))
        return self.op("Cast", name, to=TensorProto.DOUBLE) if array.dtype == np.float32 else name


def _binary(kind: str, reflected: bool = False) -> Any:
    def apply(self: "Value", other: Any) -> "Value":
        other = other if isinstance(other, Value) else self.constant(other)
        return other.op(kind, self) if reflected else self.op(kind, other)

    return apply


@dataclass(frozen=True)
class Value:
    """An array in a graph, as a rule float64 [items, width]. Its methods do what NumPy's of the same name do."""

    graph: HeadGraph
    name: str

    __array_ufunc__ = None  # so that an array on the left hands the operation over
    __add__, __radd__ = _binary("Add"), _binary("Add", True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", True)
    __truediv__, __matmul__ = _binary("Div"), _binary("MatMul")
    maximum, minimum = _binary("Max"), _binary("Min")
    _greater = _binary("Greater")

    def __gt__(self, other: Any) -> "Value":
        """1 where it holds, and else 0."""
        return self._greater(other).cast(TensorProto.DOUBLE)

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Value":
        names = (other.name if isinstance(other, Value) else other for other in others)
        return Value(self.graph, self.graph.op(kind, self.name, *names, **attributes))

    def constant(self, array: Any, dtype: type = float) -> "Value":
        """In the same graph. What is float32 is stored so."""
        array = np.asarray(array)
        return Value(self.graph, self.graph._constant(array if array.dtype == np.float32 else array.astype(dtype)))

    def cast(self, type: int) -> "Value":
        return self.op("Cast", to=type)

    def integers(self) -> "Value":
        return self.cast(TensorProto.INT64)

    def abs(self) -> "Value":
        return self.op("Abs")

    def sign(self) -> "Value":
        return self.op("Sign")

    def exp(self) -> "Value":
        return self.op("Exp")

    def log(self) -> "Value":
        return self.op("Log")

    def sqrt(self) -> "Value":
        return self.op("Sqrt")

    def square(self) -> "Value":
        return self * self

    def softmax(self) -> "Value":
        return self.op("Softmax")

    def sum(self) -> "Value":
        """[items, 1]"""
        return self.op("ReduceSum", [1])

    def unit(self) -> "Value":
        return self / self.square().sum().sqrt().maximum(1e-9)

    def columns(self, which: slice | Sequence[int] | np.ndarray) -> "Value":
        if isinstance(which, slice):
            return self.op("Slice", [which.start], [which.stop], [1])
        return self.op("Gather", np.asarray(which, np.int64), axis=1)

    def beside(self, *others: "Value") -> "Value":
        return self.op("Concat", *others, axis=1)

    def pick(self, table: Any, dtype: type = float) -> "Value":
        """`table[self]`, for integers."""
        return self.constant(table, dtype).op("Gather", self)

    def place_in(self, keys: Sequence[int] | np.ndarray) -> "Value":
        """Each number's place among the keys, or their count if it is none of them."""
        known = [int(key) for key in keys] or [-(2**62)]  # the operator needs a key
        places = {"keys_int64s": known, "values_int64s": list(range(len(known))), "default_int64": len(keys)}
        return self.integers().op("LabelEncoder", domain=ML_OPS, **places)

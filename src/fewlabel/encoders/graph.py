"""Writing an ONNX graph a step a line, with linear layers in 8-bit integers."""

from collections.abc import Sequence
from math import gcd
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from scipy.linalg import hadamard

OPSET, IR_VERSION = 17, 8
RUNTIME_OPS = "com.microsoft"  # ONNX Runtime's own, fused operators
# Without VNNI, x86 adds two products of 8-bit numbers in 16 bits, which overflows if weights are larger than this.
LARGEST_WEIGHT = 64
ROTATED_BLOCK = 16
ZERO = np.uint8(128)  # the byte that stands for 0


class Graph:
    """A graph under construction. Values are known by their names, and arrays become constants."""

    def __init__(self) -> None:
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._in_bytes: dict[str, tuple[str, str]] = {}

    def input(self, name: str, dtype: type, shape: Sequence[int | str]) -> str:
        """Declare an input.

        Args:
            name: What callers know it by.
            dtype: A NumPy type.
            shape: A name stands for a length that varies.
        """
        self.inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape))
        return name

    def output(self, name: str, value: str) -> None:
        """Declare a float32 output [N, D].

        Args:
            name: What callers know it by.
            value: What it is.
        """
        self.nodes.append(helper.make_node("Identity", [value], [name], name=f"Identity{len(self.nodes)}"))
        self.outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, ["items", None]))

    def op(self, kind: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """Apply an operator that has one result.

        Args:
            kind: The operator's name.
            inputs: Values, or constants. Python's floats, and float64, are made float32.
            domain: The operator's set, if it is not a standard one.
            attributes: The operator's.
        """
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"{kind}{len(self.nodes)}"
        # ONNX Runtime before 1.22 names what it fuses after its nodes, and refuses two of one name.
        self.nodes.append(helper.make_node(kind, names, [result], name=result, domain=domain, **attributes))
        return result

    def linear(self, x: str, weight: np.ndarray, bias: np.ndarray) -> str:
        """`x @ weight.T + bias`, multiplied in integers.

        Each row of `x` has a scale of its own, so that an item's result does not depend on its batch.

        Args:
            x: [rows, inputs].
            weight: [outputs, inputs].
            bias: [outputs].
        """
        rotation = _rotation(width := weight.shape[1])
        weight = (weight.reshape(-1, len(rotation)) @ rotation).reshape(weight.shape)
        weight_scale = np.abs(weight).max(1).clip(min=1e-12) / LARGEST_WEIGHT
        integers = np.round(weight.T / weight_scale).astype(np.int8)
        if x not in self._in_bytes:  # attention reads one input three times
            blocks = self.op("MatMul", self.op("Reshape", x, [-1, len(rotation)]), rotation)
            self._in_bytes[x] = self._rounded(self.op("Reshape", blocks, [-1, width]))
        rounded, row_scale = self._in_bytes[x]
        product = self.op("MatMulIntegerToFloat", rounded, integers, 1.0, weight_scale, ZERO, domain=RUNTIME_OPS)
        return self.op("Add", self.op("Mul", product, row_scale), bias)

    def serialized(self) -> bytes:
        """The content of an .onnx file."""
        graph = helper.make_graph(self.nodes, "fewlabel", self.inputs, self.outputs, self.constants)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_OPS, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()

    def _rounded(self, x: str) -> tuple[str, str]:
        """The rows as bytes, and each row's scale."""
        # Reading twice is quicker than writing the absolute values.
        largest = self.op("Max", self.op("ReduceMax", x, axes=[1]), self.op("Neg", self.op("ReduceMin", x, axes=[1])))
        row_scale = self.op("Add", self.op("Div", largest, 127.0), 1e-12)
        flat_scale = self.op("Reshape", row_scale, [-1])
        zeros = self.op("Expand", ZERO, self.op("Shape", flat_scale))
        return self.op("QuantizeLinear", x, flat_scale, zeros, axis=0), row_scale

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, name := f"constant{len(self.constants)}"))
        return name


def _rotation(width: int) -> np.ndarray:
    """Applied to blocks of both factors, it leaves the product as it is and spreads each large input over its block.

    Otherwise one input would set its row's scale, and DINOv2's vectors of drawings be at cosine 0.9 to the exact ones.
    """
    block = gcd(width, ROTATED_BLOCK)
    return (hadamard(block) / block**0.5).astype(np.float32)

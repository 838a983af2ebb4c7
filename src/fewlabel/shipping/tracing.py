"""An array that notes what is done to it, so that running a model's own code writes its ONNX graph.

It answers to NumPy's functions and to the few of torch's that the pool head uses. `torch.onnx` would do the same for
a model in torch, but it cannot follow sparse products or a vocabulary's lookup, and takes seconds for each graph.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper

from fewlabel.encoders.graph import IR_VERSION

OPSETS = {"": 18, "ai.onnx.ml": 2}
COMPARISONS = ("Greater", "GreaterOrEqual", "Equal")


def op(kind: str, *inputs: Any, **attributes: Any) -> "Value":
    """Inputs that are no Values become constants of their own type."""
    return Value(kind, inputs, attributes)


def real(value: Any) -> Any:
    """As float64, which a Gaussian process needs. What is float32 is stored so."""
    if isinstance(value, Value):
        return value.cast(TensorProto.DOUBLE) if value.kind in COMPARISONS else value
    array = np.asarray(value.detach().cpu() if isinstance(value, torch.Tensor) else value)
    return op("Cast", array, to=TensorProto.DOUBLE) if array.dtype == np.float32 else array.astype(float)


def _arithmetic(kind: str, reflected: bool = False) -> Callable[..., "Value"]:
    return lambda *operands: op(kind, *map(real, operands[:: -1 if reflected else 1]))


class Value:
    """The result of one operator. Its methods do what NumPy's or torch's of the same name do."""

    def __init__(self, kind: str, inputs: Sequence[Any] = (), attributes: Mapping[str, Any] | None = None) -> None:
        self.kind, self.inputs, self.attributes = kind, inputs, attributes or {}
        self.shape: tuple[int, ...] = ()  # only the last length, where a slice has set it

    __add__, __radd__ = _arithmetic("Add"), _arithmetic("Add", True)
    __sub__, __rsub__ = _arithmetic("Sub"), _arithmetic("Sub", True)
    __mul__, __rmul__ = _arithmetic("Mul"), _arithmetic("Mul", True)
    __truediv__, __rtruediv__ = _arithmetic("Div"), _arithmetic("Div", True)
    __gt__, __ge__, __neg__ = _arithmetic("Greater"), _arithmetic("GreaterOrEqual"), _arithmetic("Neg")
    exp, log = _arithmetic("Exp"), _arithmetic("Log")

    def __matmul__(self, other: Any) -> "Value":
        """A sparse product is the differences in a running sum over the other's entries, column by column."""
        if not hasattr(other, "indptr"):
            return op("MatMul", self, real(other))
        products = self[:, other.indices] * other.data
        running = op("Pad", op("CumSum", products, 1), [0, 1, 0, 0])
        return running[:, other.indptr[1:]] - running[:, other.indptr[:-1]]

    def __getitem__(self, index: Any) -> "Value":
        value, axis = self, 0
        for part in index if isinstance(index, tuple) else (index,):
            if part is None:
                value = op("Unsqueeze", value, [axis])
            elif not isinstance(part, slice):
                value = op("Gather", value, part if isinstance(part, Value) else np.asarray(part, np.int64), axis=axis)
            elif part != slice(None):
                value = op("Slice", value, [part.start or 0], [2**62 if part.stop is None else part.stop], [axis])
                value.shape = () if part.stop is None else (part.stop - (part.start or 0),)
            axis += not isinstance(part, int)
        return value

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any) -> "Value":
        return FUNCTIONS[ufunc.__name__](*inputs)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> "Value":
        return FUNCTIONS[function.__name__](*arguments, **keywords)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, arguments: Any, keywords: Any) -> "Value":
        return FUNCTIONS[function.__name__](*arguments, **keywords)

    @property
    def T(self) -> "Value":
        return op("Transpose", self)

    def sum(self, axis: int, keepdims: bool = False) -> "Value":
        return op("ReduceSum", real(self), [axis], keepdims=keepdims)

    def max(self, axis: int, keepdims: bool = False) -> "Value":
        return op("ReduceMax", real(self), [axis], keepdims=keepdims)

    def softmax(self, dim: int) -> "Value":
        return op("Softmax", self, axis=dim)

    def log_softmax(self, dim: int) -> "Value":
        return op("LogSoftmax", self, axis=dim)

    def clamp(self, min: float) -> "Value":
        return FUNCTIONS["maximum"](self, min)

    def masked_fill(self, mask: torch.Tensor, value: float) -> "Value":
        return FUNCTIONS["where"](mask.cpu().numpy(), value, self)

    def cast(self, type: int) -> "Value":
        return op("Cast", self, to=type)

    def cpu(self, *_: Any) -> "Value":
        return self

    numpy = double = astype = cpu


def _normalize(x: Value, **_: Any) -> Value:
    return x / FUNCTIONS["maximum"](op("Sqrt", (x * x).sum(-1, keepdims=True)), 1e-12)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{
        "add": _arithmetic("Add"),
        "subtract": _arithmetic("Sub"),
        "multiply": _arithmetic("Mul"),
        "divide": _arithmetic("Div"),
    },
    **{
        "maximum": _arithmetic("Max"),
        "minimum": _arithmetic("Min"),
        "absolute": _arithmetic("Abs"),
        "sign": _arithmetic("Sign"),
    },
    **{"exp": Value.exp, "log": Value.log, "sqrt": _arithmetic("Sqrt")},
    "square": lambda x: x * x,
    "log1p": lambda x: (1 + x).log(),
    "expm1": lambda x: x.exp() - 1,
    "ones_like": lambda x: 0 * x + 1,
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "where": lambda condition, a, b: op("Where", condition, real(a), real(b)),
    "hstack": lambda parts: op("Concat", *map(real, parts), axis=1),
    "isin": lambda x, values: op("Equal", x[:, None], np.append(values, np.nan)).max(1),
    "pad": lambda x, sides, value, **_: op("Pad", x, list(sides), np.float64(value), [-1]),
    "einsum": lambda equation, *parts: op("Einsum", *map(real, parts), equation=equation),
    "normalize": _normalize,
}


def graph_bytes(inputs: Mapping[str, tuple[Value, type]], outputs: Mapping[str, Value]) -> bytes:
    """The content of an .onnx file, with only what the outputs need. Equal constants are stored once."""
    nodes: list[Any] = []
    constants: dict[Any, Any] = {}
    names = {id(value): name for name, (value, _) in inputs.items()}

    def name_of(value: Any) -> str:
        if not isinstance(value, Value):
            array = np.asarray(value)
            if (key := (array.dtype, array.shape, array.tobytes())) not in constants:
                constants[key] = numpy_helper.from_array(array, f"constant{len(constants)}")
            return constants[key].name
        return names[id(value)]

    waiting = list(outputs.values())
    while waiting:  # without recursion, since a wide table makes a long chain
        if id(value := waiting[-1]) in names:
            waiting.pop()
        elif unnamed := [part for part in value.inputs if isinstance(part, Value) and id(part) not in names]:
            waiting += unnamed
        else:
            name = names[id(value)] = f"{value.kind}{len(nodes)}"
            nodes.append(
                helper.make_node(value.kind, list(map(name_of, value.inputs)), [name], name, **value.attributes)
            )
    nodes += [
        helper.make_node("Cast", [name_of(v)], [name], name, to=TensorProto.DOUBLE) for name, v in outputs.items()
    ]
    declared = [
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(type)), None)
            for name, type in side
        ]
        for side in ([(name, type) for name, (_, type) in inputs.items()], [(name, float) for name in outputs])
    ]
    graph = helper.make_graph(nodes, "fewlabel", declared[0], declared[1], list(constants.values()))
    opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()

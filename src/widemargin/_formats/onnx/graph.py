"""Writing an ONNX graph as arithmetic on values."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import count, starmap
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from widemargin import __version__

BOOL, DOUBLE, INT64 = TensorProto.BOOL, TensorProto.DOUBLE, TensorProto.INT64

# Protocol buffers end at 2 GiB, and the operators need a little of that.
MOST_BYTES = 2**31 - 2**24
OPSET = 20
# Before this, ONNX cannot compare with ">=" or clip integers.
LEAST_OPSET = 12
# The opset from which an operator takes its axes as an input, and not as an attribute.
_AXES_AS_INPUT = {
    **dict.fromkeys(("ReduceSum", "Squeeze", "Unsqueeze"), 13),
    **dict.fromkeys(("ReduceMax", "ReduceProd", "ReduceSumSquare"), 18),
}
_RESULT_KINDS = {
    **dict.fromkeys(("Equal", "Greater", "GreaterOrEqual", "IsNaN", "RegexFullMatch"), BOOL),
    **dict.fromkeys(("ArgMax", "Shape"), INT64),
}
# Of the largest tensor: 8 MB in float64.
_CELLS_AT_A_TIME = 2**20

Shape = Sequence[int | str]


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of the graph. Numbers and arrays that meet it become constants."""

    graph: "Graph"
    name: str
    kind: int

    def op(self, operator: str, *others: Any, **attributes: Any) -> "Value":
        return self.graph.op(operator, self, *others, **attributes)

    def like(self, other: Any) -> "Value":
        if isinstance(other, Value):
            return other
        return self.graph.constant(np.asarray(other, helper.tensor_dtype_to_np_dtype(self.kind)))

    def __add__(self, other: Any) -> "Value":
        return self.op("Add", self.like(other))

    def __sub__(self, other: Any) -> "Value":
        return self.op("Sub", self.like(other))

    def __rsub__(self, other: Any) -> "Value":
        return self.like(other) - self

    def __mul__(self, other: Any) -> "Value":
        return self.op("Mul", self.like(other))

    def __truediv__(self, other: Any) -> "Value":
        return self.op("Div", self.like(other))

    def __rtruediv__(self, other: Any) -> "Value":
        return self.like(other) / self

    def __matmul__(self, other: Any) -> "Value":
        return self.op("MatMul", self.like(other))

    def __neg__(self) -> "Value":
        return self.op("Neg")

    def __gt__(self, other: Any) -> "Value":
        return self.op("Greater", self.like(other))

    def __ge__(self, other: Any) -> "Value":
        return self.op("GreaterOrEqual", self.like(other))

    def at_least(self, bound: Any) -> "Value":
        return self.op("Max", self.like(bound))

    def at_most(self, bound: Any) -> "Value":
        return self.op("Min", self.like(bound))

    def cast(self, kind: int) -> "Value":
        return self if kind == self.kind else self.op("Cast", to=kind)

    def take(self, places: Any, axis: int = 0) -> "Value":
        return self.op("Gather", places, axis=axis)

    def sum(self, axis: int, *, keep: bool = False) -> "Value":
        return self.op("ReduceSum", [axis], keepdims=int(keep))

    def widened(self, axis: int) -> "Value":
        return self.op("Unsqueeze", [axis])

    def unless(self, condition: "Value", other: Any) -> "Value":
        return self.graph.op("Where", condition, self.like(other), self, kind=self.kind)


class Graph:
    def __init__(self, opset: int = OPSET, prefix: str = "") -> None:
        """`prefix` starts the names of its values, to keep them apart from another graph's."""
        self.opset, self._prefix = opset, prefix
        self._other_opsets: dict[str, int] = {}
        self._functions: list[onnx.FunctionProto] = []
        # The most cells that any tensor has for each input row.
        self.cells = 1
        self._scopes: list[list[onnx.NodeProto]] = [[]]
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._names: set[str] = {""}
        self._numbers = count()
        self._bytes = 0

    def input(self, name: str, dtype: Any, shape: Shape, meaning: str = "") -> Value:
        """Inputs must come before all else, so that their names are still free."""
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        value = Value(self, self._claim(name), kind)
        self._inputs.append(helper.make_tensor_value_info(value.name, kind, shape, meaning))
        return value

    def output(self, name: str, value: Value, shape: Shape) -> None:
        name = self._claim(name)
        self._scopes[0].append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, value.kind, shape))

    def constant(self, content: Any) -> Value:
        array = np.asarray(content)
        with np.errstate(over="ignore"):
            if array.dtype == np.float64 and array.size > 256:
                single = array.astype(np.float32)
                if np.array_equal(single, array):
                    # In the outermost scope, where a runtime does the cast once.
                    wide, narrow = self.fresh(DOUBLE), self.constant(single)
                    cast = helper.make_node("Cast", [narrow.name], [wide.name], to=DOUBLE)
                    self._scopes[0].append(cast)
                    return wide
        self.require_room(array.nbytes)
        self._bytes += array.nbytes
        tensor = numpy_helper.from_array(array)
        value = self.fresh(tensor.data_type)
        tensor.name = value.name
        self._constants.append(tensor)
        return value

    def require_room(self, size: int) -> None:
        if self._bytes + size > MOST_BYTES:
            raise ValueError(
                f"it would take at least {(self._bytes + size) / 1e9:,.1f} GB, and an ONNX model "
                "ends at 2 GB. Fewer features, support vectors or classes would make it smaller"
            )

    def holds(self, cells: int) -> None:
        """Note a tensor with this many cells for each input row."""
        self.cells = max(self.cells, cells)

    def op(self, operator: str, *inputs: Any, kind: int | None = None, **attributes: Any) -> Value:
        if len(inputs) == 2 and self.opset < _AXES_AS_INPUT.get(operator, 0):
            return self.op(operator, inputs[0], axes=inputs[1], **attributes)
        values = [item if isinstance(item, Value) else self.constant(item) for item in inputs]
        kind = kind or attributes.get("to") or _RESULT_KINDS.get(operator, values[0].kind)
        result = self.fresh(kind)
        names = [value.name for value in values]
        self._scopes[-1].append(helper.make_node(operator, names, [result.name], **attributes))
        return result

    def joined(self, parts: Sequence[Value], axis: int) -> Value:
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=axis)

    def body(
        self, step: Callable[..., Sequence[Value]], carried: Sequence[Value] = ()
    ) -> onnx.GraphProto:
        """Return the body of a Loop, which maps (turn, going, *carried) to (going, *results)."""
        turn, going = self.fresh(INT64), self.fresh(BOOL)
        state = [self.fresh(value.kind) for value in carried]
        self._scopes.append([])
        results = [value.op("Identity") for value in step(turn, going, *state)]
        inputs = [*(_described(value, []) for value in (turn, going)), *map(_described, state)]
        name = self._claim("loop")
        return helper.make_graph(self._scopes.pop(), name, inputs, [*map(_described, results)])

    def loop(
        self, body: onnx.GraphProto, turns: Value, carried: Sequence[Value] = ()
    ) -> list[Value]:
        """Return what is carried in the end, and then each further result stacked by turn."""
        results = [self.fresh(result.type.tensor_type.elem_type) for result in body.output[1:]]
        inputs = [value.name for value in (turns, self.constant(True), *carried)]
        names = [value.name for value in results]
        self._scopes[-1].append(helper.make_node("Loop", inputs, names, body=body))
        return results

    def fresh(self, kind: int) -> Value:
        return Value(self, self._claim(f"{self._prefix}_{next(self._numbers)}"), kind)

    def define(self, value: Value, source: Value) -> None:
        """Give content to a `fresh` value, which may already be in use."""
        self._scopes[-1].append(helper.make_node("Identity", [source.name], [value.name]))

    def include(self, model: onnx.ModelProto, inputs: Sequence[Value]) -> Value:
        """Apply another model, which has this graph's opset, and return its last output."""
        other = deepcopy(model.graph)
        _add_prefix(other, f"{self.fresh(DOUBLE).name}/")
        for entry, value in zip(other.input, inputs, strict=True):
            kind = entry.type.tensor_type.elem_type
            self.define(Value(self, entry.name, kind), value.cast(kind))
        self._bytes += other.ByteSize()
        self._constants += other.initializer
        self._scopes[-1] += other.node
        self._functions += model.functions
        self._other_opsets |= {one.domain: one.version for one in model.opset_import if one.domain}
        # Its declared type is not always the true one, so the cast is never left out.
        return Value(self, other.output[-1].name, DOUBLE).op("Cast", to=DOUBLE)

    def contents(self) -> tuple[list[onnx.NodeProto], list[onnx.TensorProto]]:
        """Return the nodes and the constants, for a model that another library assembles."""
        return self._scopes[0], self._constants

    def model(self, name: str) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(
            helper.make_graph(self._scopes[0], name, self._inputs, self._outputs),
            opset_imports=[*opsets, *starmap(helper.make_opsetid, self._other_opsets.items())],
            functions=self._functions,
            # The default is the library's newest, which runtimes are slow to accept.
            ir_version=helper.find_min_ir_version_for(opsets),
            producer_name="widemargin",
            producer_version=__version__,
        )
        while self._constants:
            model.graph.initializer.append(self._constants.pop())
        return model

    def _claim(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name


def _add_prefix(graph: onnx.GraphProto, prefix: str) -> None:
    """`onnx.compose` misses some of the names inside loops."""
    for entry in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
        entry.name = prefix + entry.name
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [name and prefix + name for name in names]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _add_prefix(attribute.g, prefix)


def _described(value: Value, shape: Shape | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(value.name, value.kind, shape)


# By name: a tensor, and the shape that it has for each row.
Outputs = dict[str, tuple[Value, Shape]]


def in_parts(inputs: Sequence[Value], compute: Callable[[Sequence[Value]], Outputs]) -> Outputs:
    """Return ``compute(inputs)``, looping over parts of the rows so that memory stays bounded."""
    graph = inputs[0].graph
    rows, size = inputs[0].op("Shape").take(0), graph.fresh(INT64)
    outputs: Outputs = {}

    def step(turn: Value, going: Value) -> list[Value]:
        # A loop stacks results of one shape, so the last part repeats the last row.
        places = graph.op("Range", turn * size, (turn + 1) * size, 1).at_most(rows - 1)
        outputs.update(compute([value.take(places) for value in inputs]))
        return [going, *(value for value, _ in outputs.values())]

    body = graph.body(step)
    # Only now is it known how large the tensors are.
    most = max(_CELLS_AT_A_TIME // graph.cells, 1)
    turns = ((rows + (most - 1)) / most).at_least(1)
    graph.define(size, (rows + turns - 1) / turns)
    # skl2onnx sorts nodes without looking into loops, so the loop must visibly follow `size`.
    turns = turns + size * 0
    return {
        name: (stack.op("Reshape", [-1, *shape]).op("Slice", [0], rows.widened(0)), shape)
        for stack, (name, (_, shape)) in zip(graph.loop(body, turns), outputs.items(), strict=True)
    }

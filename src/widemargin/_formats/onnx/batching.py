"""Running a graph on a few rows at a time, so that memory does not grow with the batch."""

from collections.abc import Callable, Sequence

from widemargin._formats.onnx.graph import INT64, Shape, Value

# Of the largest tensor: 8 MB in float64.
_CELLS_AT_A_TIME = 2**20

# By name: a tensor, and the shape that it has for each row.
Outputs = dict[str, tuple[Value, Shape]]


def in_parts(inputs: Sequence[Value], compute: Callable[[Sequence[Value]], Outputs]) -> Outputs:
    """Return ``compute(inputs)``, worked out in a loop over equal parts of the rows."""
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
    return {
        name: (stack.op("Reshape", [-1, *shape]).op("Slice", [0], rows.widened(0)), shape)
        for stack, (name, (_, shape)) in zip(graph.loop(body, turns), outputs.items(), strict=True)
    }

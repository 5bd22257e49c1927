"""A tile of kernel values. See Leaf in _kernels/plan.py for the formulas.

From products, each is outer(constants[0] ⟨x, z⟩ + constants[1] (|x|² + |z|²) + constants[2]).
From differences, constants[0] is gamma and constants[2] is coef0. A spline's weights follow.
"""

import triton
import triton.language as tl


@triton.jit
def tile(
    left: tl.tuple,
    i: tl.tensor,
    right: tl.tuple,
    j: tl.tensor,
    width: tl.tensor,
    constants: tl.tensor,
    FORM: tl.constexpr,
) -> tl.tensor:
    """Return k(left[i], right[j]), in the precision of the operands' squares."""
    i, j = i.to(tl.int64), j.to(tl.int64)
    if FORM.kind == "stored":
        values = tl.load(right.cells + j[None, :] * width + i[:, None])
    elif FORM.by_difference:
        values = _from_differences(
            left.cells + i * width, right.cells + j * width, width, constants, FORM
        )
    else:
        products = tl.zeros((i.shape[0], j.shape[0]), left.squares.dtype.element_ty)
        if FORM.is_one_step:
            # With no inner loop, the caller's loop is pipelined and its own rows are loaded once.
            products = _add_products(products, left.cells, i, right.cells, j, width, 0, FORM.step)
        else:
            for first in range(0, width, FORM.step):
                products = _add_products(
                    products, left.cells, i, right.cells, j, width, first, FORM.step
                )
        own, other = tl.load(left.squares + i), tl.load(right.squares + j)
        values = from_products(products, own[:, None], other[None, :], constants, FORM)
    return values


@triton.jit
def _add_products(
    total: tl.tensor,
    left: tl.tensor,
    i: tl.tensor,
    right: tl.tensor,
    j: tl.tensor,
    width: tl.tensor,
    first: tl.tensor,
    STEP: tl.constexpr,
) -> tl.tensor:
    columns = first + tl.arange(0, STEP)
    if total.dtype == tl.float64:
        x = tl.load(left + i[:, None] * width + columns[None, :])
        z = tl.load(right + j[None, :] * width + columns[:, None])
        total = tl.dot(x, z, total, input_precision="ieee", out_dtype=tl.float64)
    else:
        # Three products of float16 halves have 22 bits, at the speed of the matrix units.
        x = left + i[:, None] * (2 * width) + columns[None, :]
        z = right + j[None, :] * (2 * width) + columns[:, None]
        x_high, z_high = tl.load(x), tl.load(z)
        total = tl.dot(tl.load(x + width), z_high, total)
        total = tl.dot(x_high, tl.load(z + width), total)
        total = tl.dot(x_high, z_high, total)
    return total


@triton.jit
def from_products(
    products: tl.tensor, own: tl.tensor, other: tl.tensor, constants: tl.tensor, FORM: tl.constexpr
) -> tl.tensor:
    if FORM.kind == "tanimoto":
        union = own + other - products
        values = tl.where(union > 0, products / union, 1)
    elif FORM.kind == "gaussian":
        per_square = tl.load(constants + 1)
        argument = tl.load(constants) * products + (per_square * own + per_square * other)
        # Float32's constants are in powers of two, which the GPU computes in one instruction.
        values = tl.exp(argument) if argument.dtype == tl.float64 else tl.exp2(argument)
    else:
        argument = tl.load(constants) * products + tl.load(constants + 2)
        values = _tanh(argument) if FORM.kind == "sigmoid" else _power(argument, FORM.degree)
    return values


@triton.jit
def _from_differences(
    x: tl.tensor, z: tl.tensor, width: tl.tensor, constants: tl.tensor, FORM: tl.constexpr
) -> tl.tensor:
    gamma = tl.load(constants)
    total = tl.full((x.shape[0], z.shape[0]), 1 if FORM.kind == "spline" else 0, tl.float64)
    for column in range(width):
        gap = tl.abs(tl.load(x + column)[:, None] - tl.load(z + column)[None, :])
        if FORM.kind == "spline":
            factor = tl.zeros_like(total)
            for knot in tl.static_range((FORM.degree + 1) // 2):
                piece = _power(tl.maximum(knot + 1 - gamma * gap, 0), FORM.degree)
                factor += tl.load(constants + 3 + knot) * piece
            total *= factor
        elif FORM.kind == "laplacian" and FORM.degree == 1:
            total += gap
        else:
            total += gap * gap
    if FORM.kind == "laplacian" and FORM.degree == 2:
        # Matérn's factor is 1 at order 0. The bound keeps it finite where exp(-t) is zero.
        t, order = tl.minimum(gamma * tl.sqrt(total), 750), tl.load(constants + 2)
        total = tl.exp(-t) * (1 + t * (tl.minimum(order, 1) + t * (order * (order - 1) / 6)))
    elif FORM.kind != "spline":
        total = tl.exp(-gamma * total)
    return total


@triton.jit
def _power(base: tl.tensor, DEGREE: tl.constexpr) -> tl.tensor:
    if DEGREE == 0:
        power = tl.full(base.shape, 1, base.dtype)
    elif DEGREE == 1:
        power = base
    else:
        power = _power(base * base, DEGREE // 2)
        if DEGREE % 2 == 1:
            power *= base
    return power


@triton.jit
def _tanh(a: tl.tensor) -> tl.tensor:
    # Near zero the usual form cancels, and Lambert's continued fraction is exact to rounding.
    square = a * a
    top = 135135 + square * (17325 + square * (378 + square))
    bottom = 135135 + square * (62370 + square * (3150 + 28 * square))
    return tl.where(square < 0.125, a * top / bottom, 1 - 2 / (tl.exp(2 * a) + 1))

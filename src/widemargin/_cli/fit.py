"""``widemargin fit``."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from widemargin._cli.console import about_file, plain_messages, say
from widemargin._cli.kernel_syntax import KERNELS
from widemargin._cli.table_options import (
    DataFile,
    TableOptions,
    Target,
    TaskFlag,
    with_training_flags,
)


def _positive(value: float | None) -> float | None:
    if value is not None and not value > 0:
        raise typer.BadParameter(f"must be above 0, got {value:g}")
    return value


def _finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter(f"must be a finite number, got {value:g}")
    return value


def _nonzero(value: int | None) -> int | None:
    if value == 0:
        raise typer.BadParameter("must not be 0")
    return value


def _gamma(text: str | None) -> str | float | None:
    if text is None or text in ("scale", "auto"):
        return text
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    problem = f"must be 'scale', 'auto' or a number from 0 up, got {text!r}"
    raise typer.BadParameter(problem, param_hint="'--gamma'")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


@with_training_flags
def fit(
    data: DataFile,
    *,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    target: Target = None,
    task: TaskFlag = None,
    table: TableOptions,
    kernel: Annotated[
        str,
        Option(
            metavar="NAME",
            help=f"One of {', '.join(KERNELS)}; or an expression such as "
            '"0.5*rbf(gamma=2) + laplacian(norm=1)".',
        ),
    ] = "rbf",
    c: Annotated[
        float | None,
        Option(
            "--C",
            callback=_positive,
            help="The cost of errors, or inf to allow none. Default: 1; in regression, the "
            "target's standard deviation.",
        ),
    ] = None,
    gamma: Annotated[
        str | None,
        Option(
            metavar="VALUE",
            help="For rbf, poly, sigmoid and laplacian: a number, scale or auto. Default: scale.",
        ),
    ] = None,
    degree: Annotated[int | None, Option(min=0, help="For poly and bspline. Default: 3.")] = None,
    coef0: Annotated[
        float | None, Option(callback=_finite, help="For poly and sigmoid. Default: 0.")
    ] = None,
    epsilon: Annotated[
        float | None,
        Option(
            min=0,
            callback=_finite,
            help="The error that regression ignores. Default: 0.1 standard deviations.",
        ),
    ] = None,
    tol: Annotated[
        float | None,
        Option(callback=_positive, help="The KKT violation at which to stop. Default: 0.001."),
    ] = None,
    scale: Annotated[bool, Option(help="Whether to scale the numeric features.")] = True,
    jobs: Annotated[
        int | None, Option(callback=_nonzero, help="The number of threads. Default: all cores.")
    ] = None,
) -> None:
    """Train a model on DATA and save it."""
    flags = _given(gamma=_gamma(gamma), degree=degree, coef0=coef0)
    settings = _given(C=c, epsilon=epsilon, tol=tol, n_jobs=jobs)
    with plain_messages():
        from widemargin._cli.inputs import read_training_data, require_usable_output
        from widemargin._cli.kernel_choice import KernelChoice
        from widemargin._cli.summary import summarise
        from widemargin._cli.training import train
        from widemargin._storage import save

        choice = KernelChoice(kernel, flags)
        require_usable_output(output, data)
        with about_file(data):
            examples = read_training_data(
                data, table, target, task, as_strings=choice.takes_strings
            )
            classes = None if task is None else task == "classes"
            model, seconds = train(examples, classes, choice, settings, scale=scale)
        save(model, output)
        given_flags = {"target_given": target is not None, "task_given": task is not None}
        say(summarise(model, examples, seconds, output, **given_flags))

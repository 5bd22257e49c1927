"""The options of ``widemargin fit``."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from widemargin._cli.console import AsJson, refuse
from widemargin._cli.hardware import Device, Scheduler, Where
from widemargin._cli.table_options import DataFile
from widemargin._kernels import NAMES
from widemargin._tables.read.options import TableOptions
from widemargin._workflow import CLASS_SCORINGS, REGRESSION_SCORINGS

CLASS_LOSSES = ("squared_hinge", "hinge", "crammer_singer")
REGRESSION_LOSSES = ("epsilon_insensitive", "squared_epsilon_insensitive")
DEFAULT_BUDGET = 300.0


class Form(StrEnum):
    c = "c"
    nu = "nu"
    one_class = "one-class"
    linear = "linear"


class Task(StrEnum):
    classes = "classes"
    regression = "regression"


class Order(StrEnum):
    shuffled = "shuffled"
    ordered = "ordered"


def _requiring(holds: Callable[[float], bool], wanted: str) -> Callable[..., float | None]:
    def check(value: float | None) -> float | None:
        if value is not None and not holds(value):
            raise BadParameter(f"must be {wanted}, got {value:g}")
        return value

    return check


def _one_of(names: Sequence[str]) -> Callable[..., str | None]:
    def check(value: str | None) -> str | None:
        name = value and value.lower().replace("-", "_")
        if name is not None and name not in names:
            raise BadParameter(f"must be one of {', '.join(names)}, got {value!r}")
        return name

    return check


def parse_gamma(text: str) -> str | float:
    if text in ("scale", "auto"):
        return text
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    refuse("gamma", f"must be 'scale', 'auto' or a number from 0 up, got {text!r}")


def parse_class_weights(texts: Sequence[str]) -> str | dict[str, float] | None:
    if list(texts) == ["balanced"]:
        return "balanced"
    weights: dict[str, float] = {}
    for text in texts:
        name, sign, number = text.rpartition("=")
        try:
            weight = float(number)
        except ValueError:
            weight = math.nan
        if not (sign and 0 < weight < math.inf):
            wanted = "'balanced' alone, or CLASS=WEIGHT with a weight above 0"
            refuse("class_weight", f"must be {wanted}, got {text!r}")
        if weights.setdefault(name.strip(), weight) != weight:
            refuse("class_weight", f"{name!r} has two weights")
    return weights or None


_positive = _requiring(lambda value: value > 0, "above 0")
_finite = _requiring(math.isfinite, "a finite number")


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """Each field is a flag, in the order of ``--help``."""

    data: DataFile
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")]
    target: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="The column to predict, by name or number. Default: the last."
        ),
    ] = None
    task: Annotated[Task | None, Option("--task", help="Default: inferred from the target.")] = None
    auto: Annotated[
        bool,
        Option(
            "--auto",
            help="Choose the scaling, kernels, column weights and regularisation from the data, "
            "rank the columns, and estimate the result on new rows. The best choice for most "
            "tables.",
        ),
    ] = False
    tune: Annotated[
        bool,
        Option(
            "--tune",
            help="Choose C, gamma and epsilon by cross-validation, except those given, and "
            "estimate the result on rows that took no part in the choice.",
        ),
    ] = False
    learn_kernel: Annotated[
        bool,
        Option(
            "--learn-kernel",
            help="Learn the kernel's weights and gammas, one for each feature unless --gamma is "
            "given, and C and epsilon unless those are. The summary then ranks the columns.",
        ),
    ] = False
    time_budget: Annotated[
        float | None,
        Option(
            metavar="SECONDS",
            callback=_positive,
            help=f"For --tune's searches and its estimate, or inf. Default: {DEFAULT_BUDGET:g}.",
        ),
    ] = None
    cv: Annotated[
        int | None,
        Option(min=2, metavar="K", help="Cross-validate in K folds. With --tune, the outer folds."),
    ] = None
    folds: Annotated[
        Order | None,
        Option(
            case_sensitive=False,
            help="ordered scores later rows with models of earlier ones: by date, or else in the "
            "file's order. Default: ordered if the rows are in date order.",
        ),
    ] = None
    groups: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Rows that share this column's value stay in one fold."),
    ] = None
    scoring: Annotated[
        str | None,
        Option(
            metavar="NAME",
            callback=_one_of((*CLASS_SCORINGS, "neg_log_loss", *REGRESSION_SCORINGS)),
            help=f"What to tune for and estimate. For classes: {', '.join(CLASS_SCORINGS)}. For "
            f"regression: {', '.join(REGRESSION_SCORINGS)}. Default: the first, or "
            "balanced_accuracy with --class-weight balanced.",
        ),
    ] = None
    report: Annotated[
        Path | None,
        Option(metavar="FILE.html", help="Also validate the model, and write one page about it."),
    ] = None
    as_json: AsJson = False
    formulation: Annotated[
        Form | None,
        Option(
            case_sensitive=False,
            help="c: SVC or SVR. nu: NuSVC or NuSVR. one-class: finds outliers, with no target. "
            "linear: LinearSVC or LinearSVR, for many rows or features. Default: c, or nu with "
            "--nu.",
        ),
    ] = None
    centres: Annotated[
        int | None,
        Option(
            min=1,
            metavar="M",
            help="For very many rows: solve over M centres, such as 1000, and state what that "
            "loses. Parquet files are then streamed, unless --cv or --report needs them in memory.",
        ),
    ] = None
    kernel: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help=f"One of {', '.join(NAMES)}, precomputed; or an expression such as "
            '"0.5*rbf(gamma=2) + laplacian(norm=1)". With --tune, repeat it to compare kernels. '
            "Default: rbf, or precomputed if DATA holds a kernel.",
        ),
    ] = None
    c: Annotated[
        float | None,
        Option(
            "--C",
            callback=_positive,
            help="The cost of errors, or inf to allow none. Default: 1; in regression, the "
            "target's standard deviation.",
        ),
    ] = None
    nu: Annotated[
        float | None,
        Option(
            callback=_requiring(lambda value: 0 < value <= 1, "above 0 and at most 1"),
            help="The greatest share of rows that may be margin errors or outliers. Default: 0.5.",
        ),
    ] = None
    gamma: Annotated[
        str | None,
        Option(
            metavar="VALUE",
            help="For the kernels that have one: a number, scale or auto. Default: scale.",
        ),
    ] = None
    degree: Annotated[int | None, Option(min=0, help="For poly and bspline. Default: 3.")] = None
    coef0: Annotated[
        float | None, Option(callback=_finite, help="For poly and sigmoid. Default: 0.")
    ] = None
    epsilon: Annotated[
        float | None,
        Option(
            min=0,
            callback=_finite,
            help="The error that regression ignores. Default: 0.1 standard deviations; 0 if "
            "linear.",
        ),
    ] = None
    penalty: Annotated[
        str | None,
        Option(
            metavar="NAME",
            callback=_one_of(("l2", "l1")),
            help="For linear classes: l2, or l1 to drop features. Default: l2.",
        ),
    ] = None
    loss: Annotated[
        str | None,
        Option(
            metavar="NAME",
            callback=_one_of(CLASS_LOSSES + REGRESSION_LOSSES),
            help=f"For linear classes: {', '.join(CLASS_LOSSES)}. For linear regression: "
            f"{', '.join(REGRESSION_LOSSES)}. Default: the first.",
        ),
    ] = None
    class_weight: Annotated[
        list[str] | None,
        Option(
            metavar="CLASS=WEIGHT",
            help="Multiplies the cost of a class's errors. Repeatable. Or 'balanced', which gives "
            "every class the same total.",
        ),
    ] = None
    weights: Annotated[
        str | None,
        Option(metavar="COLUMN", help="A column of weights: a row of 3 counts as 3 rows."),
    ] = None
    proba: Annotated[
        bool, Option("--proba", help="Also learn the probabilities of the classes.")
    ] = False
    scale: Annotated[bool, Option(help="Whether to scale the numeric features.")] = True
    table: TableOptions
    tol: Annotated[
        float | None,
        Option(
            callback=_requiring(lambda value: 0 < value < math.inf, "above 0 and finite"),
            help="The KKT violation at which to stop. Default: 0.001. With --centres it is a "
            "relative gap, and if linear a relative gap of 0.0001.",
        ),
    ] = None
    max_iter: Annotated[int | None, Option(min=1, help="Stop each fit after so many steps.")] = None
    max_time: Annotated[
        float | None,
        Option(metavar="SECONDS", callback=_positive, help="Stop each fit after so long."),
    ] = None
    jobs: Annotated[
        int | None,
        Option(
            callback=_requiring(bool, "other than 0"),
            help="The number of threads. Default: all cores.",
        ),
    ] = None
    device: Where = Device.cpu
    scheduler: Scheduler = None
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Draws the folds and centres.")] = 0

    @property
    def form(self) -> Form:
        return self.formulation or (Form.c if self.nu is None else Form.nu)

    @property
    def kernel_names(self) -> list[str]:
        return [name for name in self.kernel or () if name.strip().lower() != "precomputed"]

    @property
    def is_precomputed(self) -> bool:
        return len(self.kernel_names) < len(self.kernel or ())

    def given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) not in (None, [])}

    def for_features(self) -> list[str]:
        """Return the flags that have no meaning if the file turns out to hold a kernel."""
        flags = [f"--kernel {name}" for name in self.kernel_names]
        flags += [f"--{name}" for name in self.given("gamma", "degree", "coef0")]
        flags += ["--learn-kernel"] * self.learn_kernel + ["--auto"] * self.auto
        flags += ["--formulation linear"] * (self.form is Form.linear)
        flags += ["--centres"] * bool(self.centres)
        is_sharded = self.scheduler is not None and not self.tune
        return flags + ["--scheduler without --tune"] * is_sharded

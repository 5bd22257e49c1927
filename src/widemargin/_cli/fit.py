"""``widemargin fit``: its options, and which of them go together."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from widemargin._cli import console
from widemargin._cli import fit_options as options
from widemargin._cli.fit_options import Form, refuse
from widemargin._cli.hardware import Device, Scheduler, Where, require
from widemargin._cli.table_options import DataFile, with_training_flags
from widemargin._tables.read.options import TableOptions


@with_training_flags
def fit(
    data: DataFile,
    *,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    target: options.Target = None,
    task: options.TaskFlag = None,
    tune: options.Tune = False,
    learn_kernel: options.Learn = False,
    time_budget: options.Budget = None,
    cv: options.Folds = None,
    folds: options.FoldOrder = None,
    groups: options.Groups = None,
    scoring: options.Scoring = None,
    report: options.Report = None,
    as_json: console.AsJson = False,
    formulation: options.Formulation = None,
    kernel: options.Kernels = None,
    c: options.Cost = None,
    nu: options.Nu = None,
    gamma: options.Gamma = None,
    degree: options.Degree = None,
    coef0: options.Coef0 = None,
    epsilon: options.Epsilon = None,
    penalty: options.Penalty = None,
    loss: options.Loss = None,
    class_weight: options.ClassWeights = None,
    weights: options.Weights = None,
    proba: options.Proba = False,
    scale: Annotated[bool, Option(help="Whether to scale the numeric features.")] = True,
    table: TableOptions,
    tol: options.Tol = None,
    max_iter: options.MaxIter = None,
    max_time: options.MaxTime = None,
    jobs: options.Jobs = None,
    device: Where = Device.cpu,
    scheduler: Scheduler = None,
    seed: options.Seed = 0,
) -> None:
    """Train a model on DATA and save it."""
    form = formulation or (Form.c if nu is None else Form.nu)
    kernel_flags = _given(gamma=options.parse_gamma(gamma), degree=degree, coef0=coef0)
    settings = _given(
        C=c,
        nu=nu,
        epsilon=epsilon,
        penalty=penalty,
        loss=loss,
        class_weight=options.parse_class_weights(class_weight or ()),
        probability=proba or None,
        tol=tol,
        max_iter=max_iter,
        max_time=max_time,
        n_jobs=jobs,
        device=device.value if device is Device.cuda else None,
    )
    for name, path in (("output", output), ("report", report)):
        if str(path) == "-":
            refuse(name, "it needs a file's name, since the summary goes to standard output")
    if form is Form.linear:
        _refuse_any(
            _given(kernel=kernel or None) | kernel_flags, "--formulation linear has no kernel"
        )
    names = [name for name in kernel or () if name.strip().lower() != "precomputed"]
    is_precomputed = len(names) < len(kernel or ())
    # What has no meaning if the file turns out to hold a kernel.
    for_features = [f"--kernel {name}" for name in names] + [f"--{name}" for name in kernel_flags]
    for_features += ["--learn-kernel"] * learn_kernel
    for_features += ["--formulation linear"] * (form is Form.linear)
    for_features += ["--scheduler without --tune"] * (scheduler is not None and not tune)
    if is_precomputed and for_features:
        refuse("kernel", f"a precomputed kernel has no features, which {for_features[0]} needs")
    if form is Form.one_class:
        supervised = _given(task=task, cv=cv, folds=folds, groups=groups, scoring=scoring)
        _refuse_any(supervised, "--formulation one-class has no target")
    if not tune:
        _refuse_any(_given(time_budget=time_budget), "it needs --tune")
    if not (tune or cv or report):
        unused = {} if learn_kernel else _given(folds=folds, groups=groups)
        _refuse_any(unused | _given(scoring=scoring), "it needs --tune, --cv or --report")
    if scheduler is not None:
        if learn_kernel:
            refuse("scheduler", "--learn-kernel runs on one machine")
        if form is Form.linear or device is Device.cuda:
            refuse("scheduler", "a cluster trains the kernel SVMs, and on its workers' CPUs")
        if not tune:
            _refuse_any(_given(cv=cv, report=report), "with --scheduler, it needs --tune")

    with console.plain_messages() as warned:
        from widemargin._cli.fitting import Job, run
        from widemargin._cli.kernel_choice import choose_kernels
        from widemargin._cli.recipe import Recipe
        from widemargin._cli.summary import summarise_fit

        kernels = [] if form is Form.linear else choose_kernels(names or ["rbf"], kernel_flags)
        recipe = Recipe(
            form, kernels, settings, scale=scale, tunes=tune, learns=learn_kernel, seed=seed
        )
        require(device)
        if scheduler is not None and recipe.takes_strings and not tune:
            refuse("scheduler", "with the spectrum kernel, it needs --tune")
        job = Job(
            data=data,
            table=table,
            is_precomputed=is_precomputed,
            for_features=for_features,
            target=target,
            task=task and task.value,
            weights=weights,
            groups=groups,
            folds=cv,
            order=folds,
            scoring=scoring,
            budget=time_budget or options.DEFAULT_BUDGET,
            output=output,
            report=report,
            scheduler=scheduler,
        )
        facts = run(job, recipe, warned)
        console.say(console.as_json(facts) if as_json else summarise_fit(facts))


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _refuse_any(given: dict[str, Any], reason: str) -> None:
    for name in given:
        refuse(name, reason)

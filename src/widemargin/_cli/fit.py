"""``widemargin fit``: which of its options go together."""

import math
from functools import partial

from widemargin._cli.console import as_json, plain_messages, refuse, say
from widemargin._cli.fit_options import FitOptions, Form, parse_class_weights, parse_gamma
from widemargin._cli.hardware import Device, require
from widemargin._cli.table_options import with_table_flags


@partial(with_table_flags, training=FitOptions)
def fit(options: FitOptions) -> None:
    """Train a model on DATA and save it."""
    kernel_flags = options.given("gamma", "degree", "coef0")
    if options.gamma is not None:
        kernel_flags["gamma"] = parse_gamma(options.gamma)
    settings = {
        "C": options.c,
        **options.given("nu", "epsilon", "penalty", "loss"),
        "class_weight": parse_class_weights(options.class_weight or ()),
        "probability": options.proba or None,
        **options.given("tol", "max_iter", "max_time"),
        "n_jobs": options.jobs,
        "device": "cuda" if options.device is Device.cuda else None,
    }
    settings = {name: value for name, value in settings.items() if value is not None}
    _refuse_conflicts(options)

    with plain_messages() as warned:
        from widemargin._cli.fitting import run
        from widemargin._cli.kernel_choice import choose_kernels
        from widemargin._cli.recipe import Recipe
        from widemargin._cli.summary import summarise_fit

        names = options.kernel_names or ["rbf"]
        kernels = [] if options.form is Form.linear else choose_kernels(names, kernel_flags)
        recipe = Recipe(options, kernels, settings)
        require(options.device)
        if options.scheduler is not None and recipe.takes_strings and not options.tune:
            refuse("scheduler", "with the spectrum kernel, it needs --tune")
        facts = run(recipe, warned)
        say(as_json(facts) if options.as_json else summarise_fit(facts))


def _refuse_conflicts(options: FitOptions) -> None:
    def refuse_any(names: list[str], reason: str) -> None:
        for name in options.given(*names):
            refuse(name, reason)

    for name, path in options.given("output", "report").items():
        if str(path) == "-":
            refuse(name, "it needs a file's name, since the summary goes to standard output")
    if options.auto:
        _refuse_what_auto_chooses(options)
    if options.form is Form.linear:
        refuse_any(["kernel", "gamma", "degree", "coef0"], "--formulation linear has no kernel")
    if options.is_precomputed and (flags := options.for_features()):
        refuse("kernel", f"a precomputed kernel has no features, which {flags[0]} needs")
    if options.form is Form.one_class:
        supervised = ["task", "cv", "folds", "groups", "scoring"]
        refuse_any(supervised, "--formulation one-class has no target")
    if options.centres:
        if options.form is not Form.c:
            refuse("centres", f"it is for --formulation c, not {options.form}")
        if options.tune or options.learn_kernel:
            refuse("centres", "choose the settings on a sample first, and give them with --centres")
        if options.c == math.inf or options.device is Device.cuda:
            refuse("centres", "it needs a finite --C, and runs on the CPU")
    if not options.tune:
        refuse_any(["time_budget"], "it needs --tune")
    if not (options.auto or options.tune or options.cv or options.report):
        unused = ["scoring"] if options.learn_kernel else ["folds", "groups", "scoring"]
        refuse_any(unused, "it needs --tune, --cv or --report")
    if options.scheduler is not None:
        if options.learn_kernel:
            refuse("scheduler", "--learn-kernel runs on one machine")
        if options.form is Form.linear or options.device is Device.cuda:
            refuse("scheduler", "a cluster trains the kernel SVMs, and on its workers' CPUs")
        if not options.tune:
            refuse_any(["cv", "report"], "with --scheduler, it needs --tune")


def _refuse_what_auto_chooses(options: FitOptions) -> None:
    of_model = ("formulation", "kernel", "c", "nu", "gamma", "degree", "coef0", "epsilon")
    chosen = [*options.given(*of_model, "penalty", "loss", "tol", "max_iter", "centres")]
    chosen += ["tune"] * options.tune + ["learn_kernel"] * options.learn_kernel
    for name in chosen + ["no_scale"] * (not options.scale):
        refuse("C" if name == "c" else name, "--auto chooses the model and its settings itself")
    if options.class_weight:
        refuse(
            "class_weight", "--auto gives calibrated probabilities. To favour rows, use --weights"
        )
    if options.time_budget:
        refuse("time_budget", "with --auto, the limit is --max-time")
    if options.scheduler is not None or options.device is Device.cuda:
        refuse("scheduler" if options.scheduler else "device", "--auto runs on this machine's CPU")

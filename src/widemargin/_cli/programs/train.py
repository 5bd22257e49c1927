"""``wm-svm-train``."""

import os
from collections.abc import Sequence

from widemargin._cli.programs import fitting, shell
from widemargin._cli.programs.estimates import Tally
from widemargin._cli.programs.examples import Examples
from widemargin._cli.programs.settings import read_settings
from widemargin._data.libsvm_records import read_all
from widemargin._formats.libsvm.model import REGRESSORS
from widemargin._formats.libsvm.model_text import format_model
from widemargin._support.atomic import atomic_output

USAGE = """\
Usage: wm-svm-train [options] training_set_file [model_file]
options:
-s type    0 C-SVC (the default), 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR
-t kernel  0 linear: u.v
           1 polynomial: (gamma u.v + coef0)^degree
           2 RBF: exp(-gamma |u - v|^2) (the default)
           3 sigmoid: tanh(gamma u.v + coef0)
           4 precomputed: the file holds the kernel's values
-d degree  default 3
-g gamma   default 1 / the highest feature index
-r coef0   default 0
-c C       for C-SVC, epsilon-SVR and nu-SVR; default 1
-n nu      for nu-SVC, one-class and nu-SVR; default 0.5
-p width   half the width of epsilon-SVR's tube; default 0.1
-m MB      working memory; default 100
-e tol     the stopping tolerance; default 0.001
-h 0|1     shrinking; default 1
-b 0|1     fit probability estimates too; default 0
-wi x      for C-SVC, multiply class i's C by x, as in -w-1 5
-v n       print the score of n-fold cross-validation, and write no model
-q         print no progress
"""


def main(arguments: Sequence[str] | None = None) -> None:
    shell.run(_train, USAGE, arguments)


def _train(words: list[str]) -> None:
    settings, (data_path, *rest) = read_settings(words)
    shell.warn_of_extra(rest[1:])
    if not settings.folds:
        name = rest[0] if rest else f"{os.path.basename(data_path)}.model"
        output = shell.require_output(name, "can't save model to file", data_path)

    with shell.reading(data_path, "can't open input file") as blocks:
        found = read_all(blocks)
        examples = Examples.of(found, settings)
    settings.gamma = settings.gamma or 1 / max(found.highest_index, 1)
    del found
    fitting.check_classes(examples, settings)

    if not settings.folds:
        model = fitting.train(examples, settings)
        with atomic_output(output) as file:
            file.writelines(format_model(model))
        return
    tally = Tally()
    tally.add(fitting.cross_validate(examples, settings, settings.folds), examples.targets)
    if settings.svm_type in REGRESSORS:
        print(f"Cross Validation Mean squared error = {tally.squared_error:g}")
        print(f"Cross Validation Squared correlation coefficient = {tally.squared_correlation:g}")
    else:
        print(f"Cross Validation Accuracy = {tally.accuracy:g}%")

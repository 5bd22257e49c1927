"""``wm-svm-predict``."""

from collections.abc import Sequence

from widemargin._cli.programs import shell
from widemargin._cli.programs.shell import UsageError
from widemargin._cli.programs.startup import quick_imports

USAGE = """\
Usage: wm-svm-predict [options] test_file model_file output_file
options:
-b 0|1  write probability estimates too, from a model trained with -b 1; default 0
-q      print no results
"""


def main(arguments: Sequence[str] | None = None) -> None:
    shell.run(_predict, USAGE, arguments)


def _predict(words: list[str]) -> None:
    options, paths = shell.split_options(words, {"b": 1, "q": 0})
    if len(paths) < 3:
        raise UsageError
    shell.warn_of_extra(paths[3:])
    data_path, model_path, output_path = paths[:3]
    with_probabilities = is_quiet = False
    for flag, *values in options:
        if flag[1] == "b":
            with_probabilities = int(shell.number(flag, values[0])) != 0
        else:
            is_quiet = True
    output = shell.require_output(output_path, "can't open output file", data_path, model_path)

    with shell.reading(model_path, "can't open model file") as blocks:
        with quick_imports():
            from widemargin._cli.programs.predictor import Predictor
            from widemargin._data.libsvm_kernel import without_serials
            from widemargin._data.libsvm_records import read_chunks
            from widemargin._formats.libsvm.model_text import parse_model
            from widemargin._support.atomic import atomic_output
        model = parse_model(blocks)
        predictor = Predictor(model, with_probabilities)
    with shell.reading(data_path, "can't open input file") as blocks, atomic_output(output) as file:
        file.write(predictor.heading())
        chunks = read_chunks(without_serials(blocks) if model.is_precomputed else blocks)
        file.writelines(map(predictor.lines_for, chunks))
    if not is_quiet:
        print(*predictor.results(), sep="\n")

"""Every public name is in the API reference, with all its parameters and an example that runs."""

import ast
import doctest
import inspect
import re
from pathlib import Path

import pytest
from code_blocks import shows

import widemargin
from widemargin import io, kernels, neural, plot, theory

pyplot = pytest.importorskip("matplotlib.pyplot")

REFERENCE = Path(__file__).parents[2] / "docs" / "api.md"
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (widemargin, io, kernels, neural, plot, theory)
    for name in module.__all__
}
NEEDS = {
    "widemargin.io.to_onnx": ("onnx", "onnxruntime", "skl2onnx"),
    "widemargin.neural.DeepKernelSVC": ("torch",),
}


def section(thing, title):
    """Return the text under a heading of a numpydoc docstring."""
    parts = re.split(r"^(\w[\w ]*)\n-{4,}\n", inspect.getdoc(thing) or "", flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True)).get(title, "")


def entries(thing, title):
    """Return the type and the description of each name that a section lists."""
    pattern = r"^(\S.*?)(?: : (.*))?$((?:\n+ .*)*)"
    return {
        name: (kind, description.strip())
        for names, kind, description in re.findall(pattern, section(thing, title), re.MULTILINE)
        for name in names.split(", ")
    }


def own_methods(thing):
    """Return a class's public methods, except those that scikit-learn writes."""
    members = inspect.getmembers(thing, inspect.isfunction) if inspect.isclass(thing) else []
    return [
        method
        for name, method in members
        if not name.startswith("_") and method.__module__.startswith("widemargin")
    ]


METHODS_WITH_EXAMPLES = {
    method.__qualname__: method
    for thing in PUBLIC.values()
    for method in own_methods(thing)
    if section(method, "Examples")
}


def assert_documents_its_parameters(thing):
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    defaults = {
        stars.get(parameter.kind, "") + name: parameter.default
        for name, parameter in inspect.signature(thing).parameters.items()
        if name != "self"
    }
    documented = entries(thing, "Parameters")
    assert documented.keys() == defaults.keys(), thing
    for name, (kind, description) in documented.items():
        assert description, f"{name} of {thing} has no description"
        assert kind or name.startswith("*"), f"{name} of {thing} has no type"
        stated = kind.partition(", default=")[2]
        default = ast.literal_eval(stated) if stated else inspect.Parameter.empty
        assert default == defaults[name], f"{name} of {thing} has another default"


class RoundingChecker(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        return shows(want, got) or super().check_output(want, got, optionflags)


def test_the_reference_lists_each_public_name_once():
    blocks = re.findall(r"module:: (\S+)(.*?)```", REFERENCE.read_text("utf-8"), re.DOTALL)
    listed = [
        f"{module}.{name}"
        for module, block in blocks
        for name in re.findall(r"^ +(\w+)$", block, re.MULTILINE)
    ]
    assert sorted(listed) == sorted(PUBLIC)


@pytest.mark.parametrize("name", PUBLIC)
def test_the_documented_parameters_are_those_of_the_signature(name):
    thing = PUBLIC[name]
    # Users get results and exceptions from the library, and never construct them.
    if inspect.isfunction(thing) or hasattr(thing, "get_params"):
        assert_documents_its_parameters(thing)
    for method in own_methods(thing):
        assert inspect.getdoc(method), f"{method} has no docstring"
        if section(method, "Parameters"):
            assert_documents_its_parameters(method)


@pytest.mark.parametrize("name", PUBLIC | METHODS_WITH_EXAMPLES)
@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_the_example_runs_as_pasted(name, tmp_path, monkeypatch):
    for module in NEEDS.get(name, ()):
        pytest.importorskip(module)
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("Agg")
    text = section((PUBLIC | METHODS_WITH_EXAMPLES)[name], "Examples")
    example = doctest.DocTestParser().get_doctest(text, {}, name, "", 0)
    assert example.examples, f"{name} has no example"
    assert not any(doctest.SKIP in step.options for step in example.examples)
    report = []
    doctest.DocTestRunner(RoundingChecker(), verbose=False).run(example, out=report.append)
    pyplot.close("all")
    assert not report, "".join(report)

"""Sphinx's settings for the manual. Neither the build nor the pages use the network."""

import dataclasses
import re

import widemargin

project = "widemargin"
release = widemargin.__version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "matplotlib.sphinxext.plot_directive",
    "sphinx_gallery.gen_gallery",
    "sphinx_copybutton",
]
templates_path = ["_templates"]
exclude_patterns = ["_templates"]

# The pages link to headings as a git host does. A link to a missing one is a warning.
myst_heading_anchors = 4
# Smart quotes would turn --flag into a dash.
smartquotes = False

# In a docstring, `name` is code, and a link if the reference has that name.
default_role = "py:obj"
# The docstrings give the types.
autodoc_typehints = "none"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"
# An example that imports Matplotlib is shown with its picture.
numpydoc_use_plots = True
plot_include_source = True
plot_formats = [("png", 100)]
plot_html_show_formats = plot_html_show_source_link = False
# These would be one file where the file system ignores case.
autosummary_filename_map = {"widemargin.theory.Margins": "widemargin.theory.Margins-class"}

sphinx_gallery_conf = {
    "examples_dirs": "../examples/gallery",
    "gallery_dirs": "gallery",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "min_reported_time": float("inf"),
    "write_computation_times": False,
    "show_signature": False,
    "remove_config_comments": True,
}

# Copy an example without its prompts and its output.
copybutton_exclude = ".linenos, .gp, .go"

html_theme = "pydata_sphinx_theme"
html_title = "widemargin"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_copy_source = False
html_domain_indices = False
html_theme_options = {"navbar_center": [], "footer_start": [], "footer_end": []}
html_sidebars = {"**": ["contents.html"]}


def _signature(app, what, name, thing, options, signature, annotation):
    """Results and exceptions come from the library, so their constructors are left out."""
    is_result = what == "exception" or dataclasses.is_dataclass(thing)
    return ("", None) if signature and is_result else None


def _escape_shapes(app, what, name, thing, options, lines):
    """In ``of shape (n_features_in_,)``, reStructuredText would take the name for a link."""
    for place, line in enumerate(lines):
        start, words, shape = line.partition(" of shape (")
        lines[place] = start + words + re.sub(r"_\b", r"\\_", shape)


def setup(app):
    app.connect("autodoc-process-docstring", _escape_shapes)
    app.connect("autodoc-process-signature", _signature, priority=100)

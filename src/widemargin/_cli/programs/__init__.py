"""``wm-svm-train``, ``wm-svm-predict`` and ``wm-svm-scale``: LIBSVM's flags, files and output.

Scripts start them hundreds of times, and importing scikit-learn or pandas would take most of each
run. So they call `_model` directly, and not the estimators.
"""

"""``wm-svm-train``, ``wm-svm-predict`` and ``wm-svm-scale``: LIBSVM's flags, files and output.

Scripts start them hundreds of times, so each imports what it needs only once it needs it.
"""

"""The real LIBSVM library, and data files for it."""

from ctypes import c_double

import numpy as np
from libsvm import svm as bindings
from libsvm import svmutil
from problems import dataset
from threadpoolctl import ThreadpoolController

from widemargin.io import write_libsvm

# In the order of -s.
ESTIMATORS = ["SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR"]
# Its threads would spin for far longer than these problems take.
one_thread = ThreadpoolController().wrap(limits=1, user_api="openmp")


def labelled(svm, classes=4, rows=120, seed=0):
    """Return rows with few digits and some zeros. Classes are neither sorted nor consecutive."""
    X, y = dataset(ESTIMATORS[svm], rows=rows, classes=classes, seed=seed)
    X = np.where(np.abs(X) < 0.3, 0, X.round(3))
    if svm < 2:
        y[:classes] = np.arange(classes)
        y = np.array([7, -2, 30, 3])[y]
    return X, np.ones(rows) if svm == 2 else y.round(3)


def as_kernel_rows(X, training):
    """Return the lines of a precomputed kernel: a serial number, then the values."""
    return np.column_stack([np.arange(len(X)) + 1, (X @ training.T / 4 + 1) ** 2])


def write_pair(folder, svm, kernel, classes=4):
    """Write the files "train" and "test"."""
    training = labelled(svm, classes)[0]
    for name, seed in (("train", 0), ("test", 1)):
        X, y = labelled(svm, classes, seed=seed)
        X = as_kernel_rows(X, training) if kernel == 4 else X
        write_libsvm(folder / name, X, y, zero_based=kernel == 4)


def items(X, first_index=1):
    return [dict(enumerate(row, first_index)) for row in np.asarray(X).tolist()]


@one_thread
def real_train(path, X, y, options, first_index=1):
    problem = svmutil.svm_problem(y.tolist(), items(X, first_index), isKernel="-t 4" in options)
    svmutil.svm_save_model(str(path), svmutil.svm_train(problem, f"{options} -q"))


@one_thread
def real_predict(path, X, options="", first_index=1):
    """Return the predictions, the decision values or probabilities, and the classes."""
    model = svmutil.svm_load_model(str(path))
    labels = model.get_labels() if model.get_svm_type() < 2 else []
    classes, is_kernel = model.get_nr_class(), model.param.kernel_type == 4
    # Its Python `svm_predict` overruns a buffer on a multiclass nu-SVC, so C is called directly.
    function, size = bindings.libsvm.svm_predict_values, classes * (classes - 1) // 2
    if options == "-b 1":
        function, size = bindings.libsvm.svm_predict_probability, classes
    predicted, values = [], []
    for row in items(X, first_index):
        values.append((c_double * size)())
        nodes, _ = bindings.gen_svm_nodearray(row, isKernel=is_kernel)
        predicted.append(function(model, nodes, values[-1]))
    return np.array(predicted), np.array([each[:] for each in values]), labels

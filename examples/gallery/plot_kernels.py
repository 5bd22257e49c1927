"""
Compare kernels on one problem
==============================

The two classes here are interlocking spirals. Each kernel gets its own cross-validated search for
C and gamma, so that the comparison is fair, and is then scored on new rows. A straight line cannot
follow the spirals, and a cubic has too few bends. The Gaussian and Laplacian kernels can follow
any shape. The shading shows the decision value, and the black line is the boundary.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.inspection import DecisionBoundaryDisplay

from widemargin import SVCCV
from widemargin.kernels import Polynomial

random = np.random.RandomState(0)
y = np.array([-1, 1] * 1100)
angle = 3 * np.pi * np.sqrt(random.uniform(0.01, 1, size=len(y)))
X = np.column_stack([np.cos(angle), np.sin(angle)]) * (y * angle / 6)[:, None]
X += random.normal(scale=0.1, size=X.shape)
X_train, y_train, X_test, y_test = X[:200], y[:200], X[200:], y[200:]

kernels = {
    "Linear": "linear",
    "Cubic": Polynomial(degree=3),
    "Gaussian": "rbf",
    "Laplacian": "laplacian",
}

fig, axes = plt.subplots(2, 2, figsize=(7, 6.8), layout="constrained")
for (name, kernel), ax in zip(kernels.items(), axes.flat, strict=True):
    model = SVCCV(kernel=kernel, Cs=[1, 10], gammas=[1, 3, 10]).fit(X_train, y_train)

    shading = DecisionBoundaryDisplay.from_estimator(
        model, X, plot_method="pcolormesh", cmap="RdBu", vmin=-3, vmax=3, eps=0.1, ax=ax
    )
    ax.contour(shading.xx0, shading.xx1, shading.response, [0], colors="black", linewidths=1)
    ax.plot(*X_train[y_train == 1].T, "o", color="navy", markersize=5, markeredgecolor="white")
    ax.plot(*X_train[y_train == -1].T, "^", color="darkred", markersize=6, markeredgecolor="white")
    accuracy = model.score(X_test, y_test)
    ax.set(title=f"{name}: test accuracy {accuracy:.0%}", xticks=[], yticks=[])
plt.show()

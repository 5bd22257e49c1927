"""
Make a model smaller
====================

On noisy data an SVM keeps many support vectors, and each prediction costs one kernel value for
each of them. ``compress`` keeps a few that can stand in for the rest, and gives them new
coefficients. Here 25 vectors draw nearly the same boundary as several hundred. The rings mark the
vectors, and the red line is the boundary.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons
from sklearn.inspection import DecisionBoundaryDisplay

from widemargin import SVC, compress

X, y = make_moons(2000, noise=0.3, random_state=0)
X_test, y_test = make_moons(5000, noise=0.3, random_state=1)

full = SVC(gamma=2).fit(X, y)
small = compress(full, n_vectors=25, X=X)
same = (small.predict(X_test) == full.predict(X_test)).mean()
print(f"the two models agree on {same:.1%} of new rows")

fig, axes = plt.subplots(1, 2, figsize=(8, 4), sharey=True, layout="constrained")
for model, ax in zip([full, small], axes, strict=True):
    ax.plot(*X[y == 0].T, "o", *X[y == 1].T, "^", markersize=2.5, alpha=0.4)
    ax.plot(*model.support_vectors_.T, "ko", fillstyle="none", markersize=6, markeredgewidth=0.6)
    DecisionBoundaryDisplay.from_estimator(
        model, X, plot_method="contour", levels=[0], colors="firebrick", eps=0.1, zorder=3, ax=ax
    )
    accuracy = model.score(X_test, y_test)
    ax.set_title(f"{len(model.support_vectors_)} vectors: test accuracy {accuracy:.1%}")
plt.show()

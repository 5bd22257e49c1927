"""
Tune C and gamma without a grid
===============================

With no arguments, ``SVCCV`` searches for C and gamma adaptively. It moves toward better
cross-validated scores, and skips settings that cannot be useful. The map shows which settings it
tried on the breast cancer data. The best of those scores chose the model and so is optimistic,
which is why the title reports a separate test set.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVCCV, plot

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

# One gamma serves all the features, so put them on one scale first.
model = make_pipeline(StandardScaler(), SVCCV()).fit(X_train, y_train)

ax = plot.score_map(model)
ax.set_title(f"Cross-validated accuracy (on the test set: {model.score(X_test, y_test):.3f})")
plt.show()

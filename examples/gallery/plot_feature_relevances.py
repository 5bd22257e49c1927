"""
Find the features that matter
=============================

In Friedman's regression problem, the target depends on only five of the features:

    y = 10 sin(π x0 x1) + 20 (x2 − 0.5)² + 10 x3 + 5 x4 + noise

The other seven are distractions, which blur an ordinary Gaussian kernel. ``LearnedKernelSVR``
learns a separate gamma for each feature, and so can switch them off. It finds x2 too, although x2
has no linear correlation with the target.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_friedman1
from sklearn.model_selection import train_test_split

from widemargin import SVRCV, LearnedKernelSVR, plot

X, y = make_friedman1(1200, n_features=12, noise=1, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, train_size=200, random_state=0)

tuned = SVRCV().fit(X_train, y_train)
learned = LearnedKernelSVR(cv=3).fit(X_train, y_train)
print(f"test R² with one tuned gamma:          {tuned.score(X_test, y_test):.2f}")
print(f"test R² with a gamma for each feature: {learned.score(X_test, y_test):.2f}")

ax = plot.relevances(learned, names=[f"x{j}" for j in range(12)])
ax.set_title("The learned kernel relies on the five true features")
plt.show()

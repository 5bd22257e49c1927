"""
Put a range around a regression
===============================

There are two ways to say how far off a prediction may be. ``SVRCV`` turns its cross-validation
errors into an interval, which has the same width everywhere. Two ``QuantileSVR`` models give a
range that widens where the data is noisy. Both aim to hold 90% of new targets, and the titles say
how many they really hold.
"""

import matplotlib.pyplot as plt
import numpy as np

from widemargin import SVRCV, QuantileSVR

random = np.random.RandomState(0)
X = random.uniform(0, 6, size=(2400, 1))
y = np.sin(X[:, 0]) + random.normal(scale=0.05 + 0.08 * X[:, 0])  # noisier to the right
X_train, y_train = X[:400], y[:400]
order = 400 + np.argsort(X[400:, 0])  # sorted, so that the test rows can be drawn as curves
X_test, y_test = X[order], y[order]

tuned = SVRCV(Cs=[0.1, 1, 10], gammas=[0.1, 0.3, 1]).fit(X_train, y_train)
low, high = tuned.predict_interval(X_test, confidence_level=0.9).T
curves = {"SVRCV": (low, tuned.predict(X_test), high)}

curves["QuantileSVR"] = [
    QuantileSVR(quantile=quantile, C=3, gamma=0.3).fit(X_train, y_train).predict(X_test)
    for quantile in (0.05, 0.5, 0.95)
]

fig, axes = plt.subplots(2, figsize=(7, 5.6), sharex=True, sharey=True, layout="constrained")
for (name, (low, middle, high)), ax in zip(curves.items(), axes, strict=True):
    ax.fill_between(X_test[:, 0], low, high, color="C1", alpha=0.3, lw=0, label="90% range")
    ax.plot(X_train[:, 0], y_train, ".", markersize=4, label="training row")
    ax.plot(X_test[:, 0], middle, color="black", label="prediction")
    inside = np.mean((low <= y_test) & (y_test <= high))
    ax.set(title=f"{name}: holds {inside:.0%} of new targets", ylabel="y")
axes[1].set_xlabel("x")
axes[1].legend(loc="lower left")
plt.show()

"""
Detect unusual rows
===================

``OneClassSVM`` learns from normal rows alone, and draws a boundary around them. A new row that
falls outside is unlike the training data. The parameter ``nu`` is about the fraction of training
rows that may be left outside, so it also sets how often normal rows raise a false alarm.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs

from widemargin import OneClassSVM, plot

# A machine that has two normal modes of operation, and five readings from its faults.
normal, _ = make_blobs(1300, centers=[[-2, -1], [2, 1]], cluster_std=0.6, random_state=0)
X_train, X_normal = normal[:300], normal[300:]
X_faulty = np.array([[0, 0], [-2.5, 1.8], [2, -1.8], [0, 2], [-0.2, -2.2]])

model = OneClassSVM(nu=0.05, gamma=0.3).fit(X_train)

# predict gives -1 for an outlier, and 1 otherwise.
print(f"faults detected: {np.sum(model.predict(X_faulty) == -1)} of {len(X_faulty)}")
print(f"false alarms on new normal rows: {np.mean(model.predict(X_normal) == -1):.1%}")

ax = plot.region(model, X_train)
ax.plot(*X_faulty.T, "X", color="firebrick", markersize=10)
for point in X_faulty:
    ax.text(point[0], point[1] + 0.17, "fault", ha="center", color="firebrick")
ax.set_title("Training rows, the learned region, and five new faults")
plt.show()

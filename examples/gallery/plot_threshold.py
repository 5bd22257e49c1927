"""
Choose a threshold for a rare class
===================================

When one class is rare, a classifier that aims for accuracy misses part of it. You need not train
again to find more: lower the threshold on the decision value instead. That raises the *recall*,
the fraction of the rare rows that are found. It lowers the *precision*, the fraction of the alarms
that are right. This example picks the highest threshold that finds 90% of the rare rows.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_classification
from sklearn.metrics import precision_score, recall_score

from widemargin import SVC, evaluate

X, y = make_classification(9000, 6, n_informative=4, weights=[0.92], flip_y=0.01, random_state=1)

# Train on one third, choose the threshold on another, and test it on the last.
X_train, X_choose, X_test = np.split(X, 3)
y_train, y_choose, y_test = np.split(y, 3)

model = SVC().fit(X_train, y_train)
curve = evaluate(model, X_choose, y_choose).curves[0]
thresholds, recall = np.array(curve["thresholds"]), np.array(curve["recall"])
chosen = thresholds[recall >= 0.9].max()

for threshold in (0, chosen):
    alarm = model.decision_function(X_test) >= threshold
    print(
        f"threshold {threshold:5.2f}: test recall {recall_score(y_test, alarm):.0%}, "
        f"test precision {precision_score(y_test, alarm):.0%}"
    )

fig, ax = plt.subplots(figsize=(7, 4.4), layout="constrained")
ax.plot(thresholds, recall, label="recall")
ax.plot(thresholds, curve["precision"], "--", label="precision")
ax.axvline(0, color="gray", linestyle=":", label="default threshold")
ax.axvline(chosen, color="black", linewidth=1, label="chosen threshold")
ax.set(xlabel="threshold on the decision value", ylabel="fraction", ylim=(0, 1.02))
ax.set_title("A lower threshold finds more, and raises more false alarms")
ax.legend(loc="center left")
plt.show()

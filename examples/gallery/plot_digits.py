"""
Recognise handwritten digits
============================

Train a classifier on images of 8 × 8 pixels, and then look at the test images that it finds
hardest: those for which it gives the true digit the lowest probability. Each title has the true
digit first, and the mistakes are in red.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from widemargin import SVC

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)

model = SVC(C=10, probability=True, random_state=0).fit(X_train, y_train)
predicted = model.predict(X_test)
print(f"{np.sum(predicted != y_test)} errors in {len(y_test)} test images")

# The labels are 0 to 9, so each one is also the position of its column.
probability_of_truth = model.predict_proba(X_test)[np.arange(len(y_test)), y_test]
hardest = np.argsort(probability_of_truth)[:18]

fig, axes = plt.subplots(3, 6, figsize=(7.5, 4.8), layout="constrained")
for row, ax in zip(hardest, axes.flat, strict=True):
    ax.imshow(X_test[row].reshape(8, 8), cmap="gray_r")
    ax.set(xticks=[], yticks=[])
    if predicted[row] == y_test[row]:
        ax.set_title(f"{y_test[row]}, correct", fontsize=10)
    else:
        ax.set_title(f"{y_test[row]}, read as {predicted[row]}", fontsize=10, color="firebrick")
fig.suptitle(f"The hardest test images (accuracy {model.score(X_test, y_test):.1%})")
plt.show()

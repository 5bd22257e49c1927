"""
Explain a table's predictions
=============================

This model predicts how far a patient's diabetes will progress in a year. ``explain`` splits each
prediction into one contribution for each column, called its Shapley value. The first picture
averages their sizes, to rank the columns. The second shows how they add up for the patient with
the highest prediction.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from widemargin import SVR, TableModel, explain, plot

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X.columns = [
    *["age", "sex", "body mass index", "blood pressure", "cholesterol"],
    *["LDL", "HDL", "cholesterol / HDL", "log triglycerides", "blood sugar"],
]
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=1)

# TableModel scales the columns, and the explanation is still in terms of the original table.
model = TableModel(SVR(C=100, gamma=0.02, epsilon=20)).fit(X_train, y_train)
print(f"R² on the test set: {model.score(X_test, y_test):.2f}")

# Each patient is compared with a background of typical patients.
explanation = explain(model, X_test, background=X_train.sample(50, random_state=0))

plot.importances(explanation).set_title("Which columns matter, on average")
highest = model.predict(X_test).argmax()
plot.reasons(explanation, row=highest).set_title("Why one patient's prediction is high")
plt.show()

"""What a person does with a model: validate it, evaluate it and report on it.

This imports nothing slow, since ``--help`` lists the scorings.
"""

# The first of each is the default.
CLASS_SCORINGS = ("accuracy", "balanced_accuracy", "f1_macro")
REGRESSION_SCORINGS = ("r2", "rmse", "mae")
# scikit-learn's searches maximise, so errors go into them with a minus sign.
SCORERS = {"rmse": "neg_root_mean_squared_error", "mae": "neg_mean_absolute_error"}

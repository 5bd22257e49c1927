"""What a person does with a model: validate it, evaluate it and report on it.

This imports nothing slow, since ``--help`` lists the scorings.
"""

# The first of each is the default.
CLASS_SCORINGS = (
    "accuracy",
    "balanced_accuracy",
    "f1_macro",
    "roc_auc",
    "average_precision",
    "log_loss",
)
REGRESSION_SCORINGS = ("r2", "rmse", "mae")
# scikit-learn's searches maximise, so errors go into them with a minus sign.
SCORERS = {
    "log_loss": "neg_log_loss",
    "rmse": "neg_root_mean_squared_error",
    "mae": "neg_mean_absolute_error",
}


def own_name(scoring: str) -> str:
    """Return the name of a scoring that may be spelled as in scikit-learn."""
    return next((ours for ours, theirs in SCORERS.items() if theirs == scoring), scoring)

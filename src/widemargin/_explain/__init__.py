"""Why a model gives a row its output: exact Shapley values, and the ranking of columns."""

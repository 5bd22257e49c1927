"""scikit-learn's estimators: converting fitted ones, and fitting them with our solvers."""

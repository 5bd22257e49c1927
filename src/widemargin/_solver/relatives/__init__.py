"""The solvers of kernel ridge and kernel logistic regression."""

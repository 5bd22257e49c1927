"""Choosing settings by cross-validation, with the work shared among the fits."""

"""The fit of the automatic estimators, on rows that have been encoded."""

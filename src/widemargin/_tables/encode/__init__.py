"""From a table of typed columns to the rows that an estimator takes."""

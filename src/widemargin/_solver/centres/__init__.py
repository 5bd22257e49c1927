"""SVMs over a few centres, for rows that are too many for the exact solver."""

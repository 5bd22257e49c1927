"""Model files: one versioned, checksummed file of plain data."""

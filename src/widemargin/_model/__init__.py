"""What a fit learns, as plain data that predicts."""

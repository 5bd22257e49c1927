"""Rows in every form that they come in: arrays, sparse matrices, objects, tensors and shards."""

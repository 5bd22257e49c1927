"""The engine for rows that are sharded over a Dask cluster.

The client holds β and solves one block a round. Each worker holds its rows and their gradients.
"""

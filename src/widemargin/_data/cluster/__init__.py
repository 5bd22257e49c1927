"""Rows that live on a Dask cluster. Dask itself is imported only once it is needed."""

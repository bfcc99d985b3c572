"""Planning and executing work on Dask."""

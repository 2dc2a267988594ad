"""Where a collection's pages are encoded: in this process, in a child process, or on the workers of a Dask cluster."""

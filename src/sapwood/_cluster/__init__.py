"""Work on a Dask cluster, and data in Dask's partitions. Dask is imported only on meeting them."""

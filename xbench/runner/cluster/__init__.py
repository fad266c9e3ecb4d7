"""Running the pieces of a job on Dask workers. Dask is optional, so nothing is imported here."""

"""Running the detector over recordings, in this process, in several, or on a Dask cluster."""

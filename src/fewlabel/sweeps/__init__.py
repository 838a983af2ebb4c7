"""Many cached runs, on joblib or Dask."""

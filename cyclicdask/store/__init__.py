"""The store: immutable Zarr arrays, and create-only records that name them."""

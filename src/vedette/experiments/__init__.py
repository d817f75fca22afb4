"""`compare` and `shrink`."""

"""Rasters, their georeferences, and vector files."""

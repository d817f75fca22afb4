"""From a raster of any size to a crater catalogue and a hazard map. Needs no torch."""

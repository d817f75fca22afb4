"""One Dataset, read from any supported label format."""

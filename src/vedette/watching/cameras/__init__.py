"""Each camera's feed, health, tamper detection and model."""

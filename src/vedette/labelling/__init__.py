"""Choosing frames to label, and labelling them with a model."""

"""Scores, as numbers only."""

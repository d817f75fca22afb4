"""Errors, files, progress, units and threads: nothing about vision."""

"""The site file: its keys, and reading it."""

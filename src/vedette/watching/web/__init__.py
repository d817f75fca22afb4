"""The control-room page and its API."""

"""The demo's simulated coal face."""

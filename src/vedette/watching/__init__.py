"""Cameras to alarms: the site file, rules, the event store, outputs and the page. Needs no torch."""

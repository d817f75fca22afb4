"""Where alarms and events go: a file per kind of output."""

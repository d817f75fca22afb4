"""From violated rules to incidents, alarms and events."""

"""The event store, snapshots and clips, reviews and drawn shapes."""

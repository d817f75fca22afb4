"""A loaded model, from pictures to detections. Needs no torch."""

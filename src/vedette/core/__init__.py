"""Detections, masks, boxes and the model card."""

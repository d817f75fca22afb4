"""Pictures: reading, writing and drawing on images and video."""

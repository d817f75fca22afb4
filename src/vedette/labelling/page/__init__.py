"""The page of `vedette label`, and the folder that it keeps."""

"""Tables, plots, pages and annotated pictures."""

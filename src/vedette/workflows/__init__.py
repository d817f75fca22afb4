"""The verbs, which join the parts."""

"""What the control room and the labelling page share: the server, its access rules and the box editor."""

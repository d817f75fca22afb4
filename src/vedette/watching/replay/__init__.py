"""`replay`: a site's rules on recordings, scored against what really happened."""

"""Open scenes: one reader for each kind of source, and the corrections that some require."""

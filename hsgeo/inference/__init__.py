"""Apply models to scenes and tables, one chunk at a time."""

"""Results for output: summaries for the terminal and JSON, table columns, and HTML reports."""

"""What the query attacks have in common."""

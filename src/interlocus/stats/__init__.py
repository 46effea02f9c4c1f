"""Count tables to numbers."""

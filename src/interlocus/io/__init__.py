"""Files in and out: one module a format, and one reader of delimited text."""

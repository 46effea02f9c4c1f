"""From the tables and the record of a result to figures and one HTML file."""

"""The report turns a result's tables and record into a summary, figures and a page."""

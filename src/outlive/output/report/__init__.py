"""The report: one document, rendered as HTML and as Word. Importing its sections loads Matplotlib."""

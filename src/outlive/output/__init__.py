"""Tables, plots, the report and the workbook. No statistics."""

"""Decision tables in a workbook or a CSV file."""

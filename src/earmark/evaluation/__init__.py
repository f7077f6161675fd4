"""`earmark.evaluate`: from files, tables, arrays or a detector to what `earmark.metrics` scores."""

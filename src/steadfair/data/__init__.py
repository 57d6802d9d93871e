"""Sources, reading tables, encoding and splits."""

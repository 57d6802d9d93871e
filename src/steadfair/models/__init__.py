"""What every model does, the kinds that do it, their files, and their export."""

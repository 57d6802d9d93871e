"""What every kind of study gives the workflow: its config, and its result."""

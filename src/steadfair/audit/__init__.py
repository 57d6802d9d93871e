"""The audit of two models' decisions, for the command, for Python and for the studies."""

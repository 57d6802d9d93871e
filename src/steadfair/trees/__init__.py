"""Ensembles of decision trees as plain arrays: fitting, scoring, reading and exact attacks."""

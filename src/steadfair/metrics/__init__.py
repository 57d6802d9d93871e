"""Flips, gaps and their intervals."""

"""Fitted models as plain arrays, and the files that hold them."""

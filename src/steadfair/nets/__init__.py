"""Small networks in JAX."""

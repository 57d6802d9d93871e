"""From a config to a graph of cached jobs, and from the cache to the results folder."""

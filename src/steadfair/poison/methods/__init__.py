"""One module for each method, named as in the config. Each has `sweep(problem) -> Sweep`."""

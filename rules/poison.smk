# flip labels and fit across λ → evaluate

step("poison_fit")
step("poison_evaluate")

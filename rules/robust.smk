# tune → fit → evaluate across ρ

step("robust_tune")
step("robust_fit")
step("robust_evaluate")

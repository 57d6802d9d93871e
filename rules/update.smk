# fit old → tune → tune the weights → select and fit → evaluate

step("update_old")
step("update_tune")
step("update_tune_weights")
step("update_fit")
step("update_evaluate", local=True)

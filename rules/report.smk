# aggregate → report → publish

step("aggregate", local=True)
step("report")
step("publish", local=True)

# download → prepare → split

step("download", local=True)
step("prepare")
step("split", local=True)

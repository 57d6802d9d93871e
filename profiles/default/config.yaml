# The ILP scheduler is several times slower on wide graphs.
scheduler: greedy
# After a crash, the same command goes on from where the run stopped.
rerun-incomplete: true
# steadfair locks the results folder itself, with a lock that a crash cannot leave behind.
nolock: true
# Settings, code and data are in each cached file's name, so nothing else should force a rerun.
rerun-triggers: mtime
# Cached files are named by hashes, which say nothing to a reader.
quiet: [reason, host]

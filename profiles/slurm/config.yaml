# Needs the extra `slurm`. docs/clusters.md says how to add an account or a partition.
executor: slurm
jobs: 200
# Short steps run beside Snakemake, on this many cores of the login node.
local-cores: 2
# Each job asks for memory and time by the size of its data, and for twice as much on each retry.
retries: 2
keep-going: true
# A shared file system can be slow to show a new file on other nodes.
latency-wait: 60
# Short jobs that feed each other go as one, on this many cores.
resources: {lanes: 2}
# The first look at new jobs. The plugin waits ten seconds longer each time that none has ended.
slurm-init-seconds-before-status-checks: 10

# Boosted trees replace a small logistic regression on Adult.
output: results/update
seeds: 5
datasets:
  adult: {builtin: adult}
studies:
  upgrade:
    kind: update
    datasets: [adult]
    old: {model: logistic, rows: 489, params: {C: 0.1}}
    new: {model: boosted_trees}
    methods: [naive, tuned, weighted, hold]
    metric: accuracy

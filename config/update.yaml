# Boosted trees replace a logistic regression on Adult: a small one, and one on a quarter of the rows.
output: results/update
seeds: 10
datasets:
  adult: {builtin: adult}
studies:
  upgrade:
    kind: update
    datasets: [adult]
    old: {model: logistic, rows: 489, params: {C: 0.1}}
    new: {model: boosted_trees}
    methods: [naive, tuned, weighted, hold, distil]
    metric: accuracy
  quarter:
    kind: update
    datasets: [adult]
    old: {model: logistic, rows: 6105, params: {C: 0.1}}
    new: {model: boosted_trees}
    methods: [naive, hold, distil]
    metric: accuracy

# All four methods in the linear, kernel and neural families on Adult, when its five numeric
# inputs can be moved. docs/results/robust.md has the figures.
seeds: 3
datasets:
  adult: {builtin: adult}
studies:
  attack:
    kind: robust
    datasets: [adult]
    rows: 4884
    models: [linear, kernel, neural]
    max_gap: 0.02
    train_rho: 0.25
    rhos: [0, 0.05, 0.1, 0.25, 0.5, 1]

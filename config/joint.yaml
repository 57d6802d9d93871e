# One model for Adult that spares every group's right decisions, accepts more evenly, and holds
# when inputs shift. docs/results/joint.md has the figures.
seeds: 5
datasets:
  adult: {builtin: adult}
studies:
  ship:
    kind: joint
    datasets: [adult]
    old: {model: logistic, rows: 489, params: {C: 0.1}}
    limits: {flip_gap: 0.025, acceptance_gap: 0.135, robust_gap: 0.135}
    norm: box
    rho: 0.1

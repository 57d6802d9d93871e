# config/joint.yaml, when a tenth of the labels are flipped and 2% of the rows are known to be clean.
seeds: 5
datasets:
  adult: {builtin: adult}
studies:
  tampered:
    kind: joint
    datasets: [adult]
    old: {model: logistic, rows: 489, params: {C: 0.1}}
    limits: {flip_gap: 0.025, acceptance_gap: 0.135, robust_gap: 0.135}
    norm: box
    rho: 0.1
    attacks: [{kind: group_margin, share: 0.1, group: Male}]
    clean_shares: [0.02]

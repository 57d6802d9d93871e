# The three ways to meet the bound, for linear models.
# COMPAS is downloaded on first use.
seeds: 3
datasets:
  adult: {builtin: adult}
  compas: {builtin: compas}
  german: {builtin: german}
studies:
  smooth: &study
    kind: robust
    datasets: [adult, compas, german]
    rows: {adult: 4884}
    methods: [ferm, rferm]
    rhos: [0, 0.25]
  hinge: {<<: *study, relaxation: hinge}
  linear: {<<: *study, relaxation: linear, methods: [ferm]}

# Table 3.3 of Buselli's thesis, at its full size: about 15 million fits for each data set and
# Gaussian scenario. thesis-linear.yaml and thesis-gaussian.yaml are the parts that a laptop runs
# in half an hour. docs/results/thesis.md gives their results.
output: results/thesis
seeds: 30
datasets:
  german: {builtin: german, encoding: ordinal, use_sensitive: true}
  arrhythmia: {builtin: arrhythmia, use_sensitive: true}
  compas:
    builtin: compas
    # The thesis predicts the COMPAS score, not reoffending.
    target: score_text
    favourable: Low
    unfavourable: [Medium, High]
    features: [priors_count, age_cat, race, sex, c_charge_degree]
    use_sensitive: true
  adult: {builtin: adult, encoding: ordinal, use_sensitive: true}
studies:
  linear: &protocol
    kind: update
    datasets: [german, arrhythmia, compas, adult]
    rows: {german: 750, arrhythmia: 340, compas: 3240, adult: 4884}
    old: &small_linear
      model: linear_svm
      rows: &old_rows {german: 150, arrhythmia: 70, compas: 231, adult: 489}
      grid:
        # 10^(−4, −3.75, …, 3)
        C: &values [
          0.0001, 0.000177828, 0.000316228, 0.000562341, 0.001, 0.00177828, 0.00316228,
          0.00562341, 0.01, 0.0177828, 0.0316228, 0.0562341, 0.1, 0.177828, 0.316228,
          0.562341, 1, 1.77828, 3.16228, 5.62341, 10, 17.7828, 31.6228, 56.2341, 100,
          177.828, 316.228, 562.341, 1000]
    new: {model: linear_svm, grid: {C: *values}}
    extra_weights: *values
    notions: [dp, eo]
    methods: [naive, tuned, weighted]
    metric: balanced_accuracy
    select: {tolerance: 0.1}
    search: exhaustive
  gaussian:
    <<: *protocol
    old: {model: rbf_svm, rows: *old_rows, grid: {C: *values, gamma: *values}}
    new: &gaussian {model: rbf_svm, grid: {C: *values, gamma: *values}}
  linear-to-gaussian:
    <<: *protocol
    old: *small_linear
    new: *gaussian

# The demo that `make run` runs, on bundled data. docs/config.md explains every key.
datasets:
  adult: {builtin: adult}
  adult-ordinal: {builtin: adult, encoding: ordinal}
studies:
  # One model of boosted trees for three limits at once. config/joint.yaml trains on all the rows.
  ship:
    kind: joint
    datasets: [adult]
    rows: 16000
    old: {model: logistic, rows: 489, params: {C: 0.1}}
    limits: {flip_gap: 0.025, acceptance_gap: 0.135, robust_gap: 0.135}
    norm: box
    rho: 0.1
  # A small logistic regression is replaced by boosted trees.
  upgrade:
    kind: update
    datasets: [adult]
    old: {model: logistic, rows: 489, params: {C: 0.1}}
    new: {model: boosted_trees}
    methods: [naive, tuned, weighted, hold]
    metric: accuracy
    max_gap: 0.02
    search: refine
    extra_weights: [0.5, 1, 2, 4]
  # A linear SVM is retrained on ten times the rows, as in the thesis.
  retrain:
    kind: update
    datasets: [adult-ordinal]
    old: {model: linear_svm, rows: 489}
    new: {model: linear_svm, rows: 4884}
    notions: [dp, eo]
    select: {tolerance: 0.1}
  # Numeric inputs can shift by a quarter of a standard deviation. config/robust.yaml tunes more.
  attack:
    kind: robust
    datasets: [adult]
    rows: 4000
    test_share: 0.15
    models: [linear, kernel]
    rhos: [0, 0.1, 0.25, 0.5]
    kernel: {C: [10, 100], gamma: 0.03, landmarks: 150}
  # One training label in ten is flipped, all among men. A few clean rows are at hand.
  tamper:
    kind: poison
    datasets: [adult]
    rows: 4000
    attacks:
      - {kind: none}
      - {kind: group_margin, share: 0.1, group: Male}
    clean_shares: [0.05, 0.01]

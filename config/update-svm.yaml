# The thesis's two mitigations and its selection rule, for a linear SVM with ten times the rows.
output: results/update-svm
seeds: 10
datasets:
  adult: {builtin: adult, encoding: ordinal}
studies:
  retrain:
    kind: update
    datasets: [adult]
    old: {model: linear_svm, rows: 489}
    new: {model: linear_svm, rows: 4884}
    notions: [dp, eo]
    select: {tolerance: 0.1}

# Theorem 1: training and test figures draw together as the training rows grow.
# The report's figure `generalisation` and table `theorem` show it.
seeds: 5
datasets:
  adult-250: {builtin: adult}
  adult-1000: {builtin: adult}
  adult-4000: {builtin: adult}
  adult-16000: {builtin: adult}
studies:
  growth:
    kind: robust
    datasets: [adult-250, adult-1000, adult-4000, adult-16000]
    rows: {adult-250: 250, adult-1000: 1000, adult-4000: 4000, adult-16000: 16000}
    test_share: 0.5
    models: [linear, kernel]
    methods: [ferm, rferm]
    rhos: [0, 0.25]
    # Fixed, so that only the number of rows changes.
    linear: {C: 1}
    kernel: {C: 10, gamma: 0.03, landmarks: 100}

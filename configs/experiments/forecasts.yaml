# Forecasts, scored on each run's own test. Both databases guided the design.
seeds: 3
methods:
  AutoClassify: {model.all_labels: false}
graphs:
  F1 fails to finish: {data.path: data/databases/f1, data.examples: data/databases/f1_questions/driver_dnf.csv.gz}
  F1 top three: {data.path: data/databases/f1, data.examples: data/databases/f1_questions/driver_top3.csv.gz}
  Retail returns: {data.path: data/databases/retail, data.target: CustomerID, data.forecast: any(orders), data.horizon: 90d}
common: {data: Database}
metrics: [test/auc, test/baseline_last_auc, test/baseline_recency_auc, test/ece]

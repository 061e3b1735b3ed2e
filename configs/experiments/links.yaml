# Link prediction, with 15% of the edges hidden.
seeds: 3
methods:
  ANEDF:
  DANEP:
  PPMISVD:
graphs:
  Cora: {data: Citation, data.name: Cora}
  CiteSeer: {data: Citation, data.name: CiteSeer}
common: {data.link_holdout: 0.15}
metrics: [link/auc, link/ap]
baseline: PPMISVD

# DAEGC's paper preset, to set beside the published scores.
seeds: 4
methods:
  DAEGC: {model.preset: paper}
graphs:
  Cora: {data: Citation, data.name: Cora, model.num_clusters: 7}
  CiteSeer: {data: Citation, data.name: CiteSeer, model.num_clusters: 6}
metrics: [cluster/nmi, cluster/acc]

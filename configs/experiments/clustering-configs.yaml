# The shipped configs that differ from the defaults.
seeds: 5
methods:
  DAEGC: {config: "../daegc/{graph}.yaml"}
graphs:
  Cora: {data: Citation, data.name: Cora}
  CiteSeer: {data: Citation, data.name: CiteSeer}
  PubMed: {data: Citation, data.name: PubMed}
metrics: [cluster/nmi, pretrain/nmi]

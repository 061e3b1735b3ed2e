# The shipped GAT configs.
seeds: 5
methods:
  GAT: {config: "../gat/{graph}.yaml"}
graphs:
  Cora: {data: Citation, data.name: Cora}
  CiteSeer: {data: Citation, data.name: CiteSeer}
  PubMed: {data: Citation, data.name: PubMed}

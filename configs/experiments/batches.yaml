# Mini-batches beside the whole graph.
seeds: 5
methods:
  DAEGC: {config: "../daegc/{graph}.yaml"}
  GAT: {config: "../gat/{graph}.yaml"}
graphs:
  PubMed: {data: Citation, data.name: PubMed}
vary:
  data.batch_size: [null, 1024]

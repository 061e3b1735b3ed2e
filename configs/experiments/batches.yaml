# The shipped PubMed configs, on the whole graph and in mini-batches.
seeds: 5
methods:
  DAEGC: {config: "../daegc/{graph}.yaml"}
  DAEGC, batches of 4096: {config: "../daegc/{graph}.yaml", data.batch_size: 4096}
  GAT: {config: "../gat/{graph}.yaml"}
  GAT, batches of 32: {config: "../gat/{graph}.yaml", data.batch_size: 32}
graphs:
  PubMed: {data: Citation, data.name: PubMed}
metrics: [cluster/nmi, pretrain/nmi, test/acc]

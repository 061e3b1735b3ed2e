# LSEnet with no count and no width given.
seeds: 5
methods:
  LSEnet: {model.posterior_targets: false}
graphs:
  Cora: {data: Citation, data.name: Cora}
  CiteSeer: {data: Citation, data.name: CiteSeer}
  Football: {data.path: data/tables/football}
  5 planted: {data: Planted, data.num_nodes: 1000, data.num_blocks: 5, data.graph_seed: 1}
  20 planted: {data: Planted, data.num_nodes: 2000, data.num_blocks: 20, data.graph_seed: 1}
  100 planted: {data: Planted, data.num_nodes: 5000, data.num_blocks: 100, data.graph_seed: 1}
metrics: [cluster/nmi, cluster/ami, cluster/count]

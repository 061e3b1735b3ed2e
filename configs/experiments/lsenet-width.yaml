# LSEnet with no count given: how the width moves the count found.
seeds: 5
methods:
  LSEnet:
  LSEnet, random start: {model: LSEnet, model.pretrain_epochs: 0}
graphs:
  Cora: {data: Citation, data.name: Cora}
  CiteSeer: {data: Citation, data.name: CiteSeer}
  Football: {data.path: data/tables/football}
vary:
  model.width: [5, 10, 20, 40]
metrics: [cluster/nmi, cluster/count]

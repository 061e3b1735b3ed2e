# LSEnet with no count given: how the width moves the count found.
seeds: 5
methods:
  Width 10: {model: LSEnet}
  Width 5: {model: LSEnet, model.width: 5}
  Width 20: {model: LSEnet, model.width: 20}
  Width 40: {model: LSEnet, model.width: 40}
  Width 10, random start: {model: LSEnet, model.pretrain_epochs: 0}
graphs:
  Cora: {data: Citation, data.name: Cora}
  CiteSeer: {data: Citation, data.name: CiteSeer}
  Football: {data.path: data/tables/football}
metrics: [cluster/nmi, cluster/count]

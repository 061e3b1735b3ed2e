# AutoClassify on the published splits: all ten, except for the two slowest graphs.
seeds: 3
methods:
  AutoClassify:
graphs:
  Cora: {data: Citation, data.name: Cora}
  CiteSeer: {data: Citation, data.name: CiteSeer}
  PubMed: {data: Citation, data.name: PubMed}
  Texas: {data: Benchmark, data.name: Texas, splits: 10}
  Cornell: {data: Benchmark, data.name: Cornell, splits: 10}
  Wisconsin: {data: Benchmark, data.name: Wisconsin, splits: 10}
  Actor: {data: Benchmark, data.name: Actor, splits: 10}
  Chameleon: {data.path: data/tables/chameleon_filtered, splits: 10}
  Minesweeper: {data: Benchmark, data.name: Minesweeper}
  Tolokers: {data: Benchmark, data.name: Tolokers}
metrics: [test/acc, test/auc]

# The relational classifiers with half the labels known, and no attributes.
seeds: 10
methods:
  WVRN:
  CDRN:
  NBC:
  NLB:
  CPD:
  LinBP:
  CPDRN:
  NLB2:
  NBC2:
  NBC2, second order alone: {model: NBC2, model.preset: paper}
graphs:
  Texas: {data: Benchmark, data.name: Texas}
  Cornell: {data: Benchmark, data.name: Cornell}
  Wisconsin: {data: Benchmark, data.name: Wisconsin}
  Cora: {data: Citation, data.name: Cora}
common: {data.known_share: 0.5}

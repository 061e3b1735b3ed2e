# The relational classifiers' accuracy against the share of labels known.
seeds: 3
methods:
  WVRN:
  NBC:
  CPDRN:
  NLB2:
  NBC2:
  NBC2, second order alone: {model: NBC2, model.preset: paper}
graphs:
  Texas: {data: Benchmark, data.name: Texas}
  Wisconsin: {data: Benchmark, data.name: Wisconsin}
  Cora: {data: Citation, data.name: Cora}
vary:
  data.known_share: [0.1, 0.3, 0.5, 0.7, 0.9]

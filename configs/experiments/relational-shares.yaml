# Their accuracy against the share of labels known.
seeds: 5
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
graphs:
  Texas: {data: Benchmark, data.name: Texas}
  Wisconsin: {data: Benchmark, data.name: Wisconsin}
  Cora: {data: Citation, data.name: Cora}
vary:
  data.known_share: [0.1, 0.3, 0.5, 0.7, 0.9]

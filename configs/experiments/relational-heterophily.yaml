# The three classifiers for heterophily, on graphs that played no part in their design, with half the labels known.
seeds: 5
methods:
  WVRN:
  NBC:
  CPDRN:
  NLB2:
  NBC2:
  NBC2, second order alone: {model: NBC2, model.preset: paper}
graphs:
  Chameleon: {data.path: data/tables/chameleon_filtered}
  Actor: {data: Benchmark, data.name: Actor}
  Europe: {data.path: data/tables/eat}
  USA: {data.path: data/tables/uat}
  Amherst: {data.path: data/tables/amherst41}
  BlogCatalog: {data.path: data/tables/blogcatalog}
  Polblogs: {data.path: data/tables/polblogs}
  CiteSeer: {data: Citation, data.name: CiteSeer}
common: {data.known_share: 0.5}
baseline: NBC
metrics: [test/acc]

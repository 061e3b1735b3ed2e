# HANEP, with one part switched off.
seeds: 3
methods:
  HANEP:
  No attribute view: {model: HANEP, model.attributes: false}
  Unsmoothed attributes: {model: HANEP, model.smoothing_hops: 0}
  Equal view weights: {model: HANEP, model.weigh_views: false}
  No PPMI: {model: HANEP, model.ppmi: false}
  No pair constraint: {model: HANEP, model.pair_weight: 0}
  Authors only: {model: HANEP, data.metapaths: paper-author-paper}
  Subjects only: {model: HANEP, data.metapaths: paper-subject-paper}
graphs:
  ACM: {data: HeteroFiles, data.path: data/tables/acm_hetero, model.num_clusters: 3}
metrics: [cluster/nmi]

# AutoCluster on graphs that played no part in its design, beside DAEGC.
seeds: 3
methods:
  DAEGC:
  Count given: {model: AutoCluster}
  Count chosen: {model: AutoCluster, model.num_clusters: null}
graphs:
  Texas: {data: Benchmark, data.name: Texas, model.num_clusters: 5}
  Wisconsin: {data: Benchmark, data.name: Wisconsin, model.num_clusters: 5}
  Chameleon: {data.path: data/tables/chameleon_filtered, model.num_clusters: 5}
  USA airports: {data.path: data/tables/uat, model.num_clusters: 4}
  IMDB: {data: Heterogeneous, data.name: IMDB, model.num_clusters: 3}
metrics: [cluster/nmi, cluster/count]

# The clustering methods that take no gradient steps, told the true count.
seeds: 5
methods:
  BRWCD:
  GreedyEntropy:
graphs:
  Cora: {data: Citation, data.name: Cora, model.num_clusters: 7}
  CiteSeer: {data: Citation, data.name: CiteSeer, model.num_clusters: 6}
  PubMed: {data: Citation, data.name: PubMed, model.num_clusters: 3}
  Photo: {data.path: data/tables/amazon_photo, model.num_clusters: 8}
  BlogCatalog: {data.path: data/tables/blogcatalog, model.num_clusters: 6}
metrics: [cluster/nmi, cluster/acc]

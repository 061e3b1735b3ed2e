# What training adds to four clustering methods, told the true count. These graphs guided their defaults.
seeds: 1
methods:
  DAEGC untrained: {model: DAEGC, trainer.max_epochs: 0}
  DAEGC:
  DAEGCX2 untrained: {model: DAEGCX2, trainer.max_epochs: 0}
  DAEGCX2:
  AGRWNC untrained: {model: AGRWNC, trainer.max_epochs: 0}
  AGRWNC:
  LSEnet untrained: {model: LSEnet, trainer.max_epochs: 0}
  LSEnet:
graphs:
  Cora: {data: Citation, data.name: Cora, model.num_clusters: 7}
  CiteSeer: {data: Citation, data.name: CiteSeer, model.num_clusters: 6}
  Photo: {data.path: data/tables/amazon_photo, model.num_clusters: 8}
  BlogCatalog: {data.path: data/tables/blogcatalog, model.num_clusters: 6}
  Debian apps: {data.path: data/tables/debian_apps, model.num_clusters: 16}
metrics: [cluster/nmi]

# What training adds to four clustering methods, told the true count, on graphs that were set aside.
# Run it from the repository's root with `python -m nodelight compare`, so that the recipe can be imported.
seeds: 2
methods:
  DAEGC untrained: {model: DAEGC, trainer.max_epochs: 0}
  DAEGC:
  DAEGCX2 untrained: {model: DAEGCX2, trainer.max_epochs: 0}
  DAEGCX2:
  AGRWNC untrained: {model: AGRWNC, trainer.max_epochs: 0}
  AGRWNC:
  LSEnet untrained: {model: LSEnet, trainer.max_epochs: 0}
  LSEnet:
  The recipe: {model: benchmarks.recipe.Recipe}
graphs:
  OpenFlights: {data.path: data/tables/openflights, model.num_clusters: 9}
  Email: {data.path: data/tables/email_eu_core_directed, model.num_clusters: 42}
  Amherst41: {data.path: data/tables/amherst41, model.num_clusters: 15}
  IMDB: {data: Heterogeneous, data.name: IMDB, model.num_clusters: 3}
  Wikispeedia: {data.path: data/tables/wikispeedia, model.num_clusters: 14}
  Physics: {data.path: data/tables/coauthor_physics, model.num_clusters: 5}
metrics: [cluster/nmi]
baseline: The recipe

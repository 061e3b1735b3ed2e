# ANEDF and DANEP by clustering, classification and t-SNE pictures, beside a plain SVD of the same input.
seeds: 3
methods:
  ANEDF:
  DANEP:
  PPMISVD:
graphs:
  Cora: {data: Citation, data.name: Cora, model.num_clusters: 7}
  CiteSeer: {data: Citation, data.name: CiteSeer, model.num_clusters: 6}
  PubMed: {data: Citation, data.name: PubMed, model.num_clusters: 3}
metrics: [cluster/nmi, probe/acc_10]
baseline: PPMISVD
pictures: true

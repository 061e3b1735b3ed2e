"""A contrastive embedding with a KL head: --model examples.contrastive_kl.Contrast --model.num_clusters 7"""

import torch
import torch.nn.functional as F

import nodelight as nl


class Contrast(nl.SelfTraining):
    lr: float = 0.01

    def build(self, sizes):
        self.weight = torch.nn.Parameter(0.01 * torch.randn(sizes.num_features, 32))
        self.build_centers(32)

    def embed(self):
        walk = self.inputs.adj.with_diagonal().row_normalized()
        return F.normalize(walk @ (walk @ (self.inputs.features @ self.weight)))

    def losses(self, nodes):
        z = self.embed()  # Neighbours are pulled together, and random pairs are pushed apart.
        pull = (z * (self.inputs.adj.row_normalized() @ z)).sum(1).mean()
        push = (z @ z[torch.randint(len(z), (256,), device=z.device)].T).logsumexp(1).mean()
        return {"contrast": push - pull, "clustering": self.clustering_term(z, None)}

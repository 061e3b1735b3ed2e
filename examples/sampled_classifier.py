"""A classifier from PyG's layers, in batches: --model examples.sampled_classifier.Sage --data.batch_size 256"""

import torch.nn.functional as F
from torch_geometric.nn import SAGEConv

import nodelight as nl


class Sage(nl.Classification):
    lr: float = 0.01

    def build(self, sizes):
        self.first, self.second = SAGEConv(sizes.num_features, 32), SAGEConv(32, sizes.num_classes)

    def logits(self, data):
        hidden = F.dropout(self.first(data.x, data.edge_index).relu(), 0.5, self.training)
        return self.second(hidden, data.edge_index)

    def cut(self, nodes):
        return self.inputs.to_pyg(nodes, hops=2, fanout=10)

    def losses(self, nodes):
        data = self.batch(nodes)
        return {"cross_entropy": F.cross_entropy(self.logits(data)[data.train_mask], data.y[data.train_mask])}

    def infer(self):
        return nl.Prediction(probabilities=self.logits(self.batch(None)).softmax(1))

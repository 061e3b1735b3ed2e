"""A classifier that reads every kind of node: --model examples.typed_classifier.Typed --data HeteroFiles"""

import torch.nn.functional as F
from torch_geometric.nn import GraphSAGE, HeteroDictLinear, to_hetero

import nodelight as nl


class Typed(nl.Classification):
    lr: float = 0.01
    uses_all_columns = True

    def build(self, sizes):
        self.project = HeteroDictLinear(sizes.widths, 32)
        self.net = to_hetero(GraphSAGE(32, 32, 2, sizes.num_classes, dropout=0.5), sizes.metadata)

    def logits(self, data):
        x = self.project({kind: F.normalize(x, p=1) for kind, x in data.x_dict.items()})
        return self.net(x, data.edge_index_dict)[self.inputs.kind]

    def losses(self, nodes):
        data = self.on_device(self.inputs.to_pyg(nodes))
        own = data[self.inputs.kind]
        return {"cross_entropy": F.cross_entropy(self.logits(data)[own.train_mask], own.y[own.train_mask])}

    def infer(self):
        return nl.Prediction(probabilities=self.logits(self.on_device(self.inputs.to_pyg())).softmax(1))

"""A regressor with a loss of its own: --model examples.robust_regressor.Huber"""

import torch.nn.functional as F
from torch_geometric.nn import GraphSAGE

import nodelight as nl


class Huber(nl.Regression):
    lr: float = 0.01

    def build(self, sizes):
        self.net = GraphSAGE(sizes.num_features, 32, num_layers=2, out_channels=1)

    def cut(self, nodes):
        return self.inputs.to_pyg(nodes)

    def losses(self, nodes):
        data = self.batch(nodes)
        values = self.net(data.x, data.edge_index)[data.train_mask, 0]
        return {"huber": F.huber_loss(values, data.y[data.train_mask])}

    def infer(self):
        data = self.batch(None)
        return nl.Prediction(values=self.net(data.x, data.edge_index)[:, 0])

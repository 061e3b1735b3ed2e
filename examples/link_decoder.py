"""A link model with a decoder of its own: --model examples.link_decoder.SageWithHead"""

from torch_geometric.nn import MLP, GraphSAGE

import nodelight as nl


class SageWithHead(nl.LinkPrediction):
    lr: float = 0.005

    def build(self, sizes):
        self.encoder = GraphSAGE(sizes.num_features, 64, num_layers=2)
        self.head = MLP([64, 64, 1], norm=None)

    def encode(self, x, edge_index):
        return self.encoder(x, edge_index)

    def decode(self, z, edge_index):
        return self.head(z[edge_index[0]] * z[edge_index[1]])

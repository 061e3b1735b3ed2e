import torch
from torch_geometric.data import HeteroData

import nodelight as nl


def plain(**options):
    return nl.Planted(120, 3, **{"num_features": 8, "homophily": 0.9, "signal": 1.5} | options)


def words():
    """A graph whose features are sparse: three words a node, mostly of its own class."""
    data, draws = plain().to_pyg(), torch.Generator().manual_seed(0)
    data.x = torch.zeros(120, 60).scatter_(1, 20 * data.y[:, None] + torch.randint(20, (120, 3), generator=draws), 1)
    return data


def authors(by="paper"):
    """An author's class shows only in the features of their papers, or only in which venue those appear at."""
    draws, y = torch.Generator().manual_seed(0), torch.arange(90) % 3
    writer, papers, data = torch.arange(180) % 90, torch.arange(180), HeteroData()
    data["author"].update({"y": y, "x": torch.randn(90, 2, generator=draws) / 10})
    data["paper"].x = torch.randn(180, 3, generator=draws) / 10 + (by == "paper") * torch.eye(3)[y[writer]]
    data["venue"].num_nodes = 6
    venue = 2 * y[writer] + papers // 90 if by == "venue" else torch.randint(6, (180,), generator=draws)
    data["author", "wrote", "paper"].edge_index = torch.stack([writer, papers])
    data["paper", "in", "venue"].edge_index = torch.stack([papers, venue])
    return data

"""What a user would write in place of a command, each as a whole program that is run in a graph's folder."""

_GRAPH = """
import igraph, pandas as pd
codes, ids = pd.factorize(pd.read_csv("edges.csv").to_numpy().ravel())
graph = igraph.Graph(len(ids), codes.reshape(-1, 2))
"""
_LIGHTGBM = """
import lightgbm, numpy as np, pandas as pd, scipy.sparse as sp
edges, nodes, x = pd.read_csv("edges.csv"), pd.read_csv("nodes.csv"), np.load("x.npy")
adj = sp.csr_array((np.ones(len(edges), "f"), tuple(edges.to_numpy().T)), (len(x), len(x)))
adj = adj + adj.T
degree, known = adj.sum(1)[:, None], np.random.default_rng(0).random(len(x)) < 0.5
answers = {answers}.to_numpy("f") * known[:, None]
near = adj @ x / degree.clip(1)
table = np.hstack([x, degree, near, adj @ near / degree.clip(1), adj @ answers / (adj @ known[:, None]).clip(1)])
model = lightgbm.{model}(verbose=-1).fit(table[known], nodes["{column}"][known])
nodes.assign(answer=model.predict(table)).to_csv("peer.csv")
"""

LEIDEN = (
    _GRAPH
    + """
clusters = graph.community_leiden("modularity").membership
pd.DataFrame({"id": ids, "cluster": clusters}).to_csv("peer.csv", index=False)
"""
)
PAGERANK = _GRAPH + "print(pd.Series(graph.pagerank(), ids).nlargest(20))"
GRAPHML = _GRAPH + 'graph.vs["name"] = ids.astype(str).tolist(); graph.write_graphml("peer.graphml")'
READING = 'import pandas as pd; print(pd.read_csv("edges.csv").describe(), pd.read_csv("nodes.csv").describe())'
CLASSIFIER = _LIGHTGBM.format(answers='pd.get_dummies(nodes["label"])', model="LGBMClassifier", column="label")
REGRESSOR = _LIGHTGBM.format(answers='nodes[["value"]]', model="LGBMRegressor", column="value")

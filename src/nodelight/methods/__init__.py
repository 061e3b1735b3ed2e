"""The methods: LightningModules, a file each, over one shallow base a task."""

from nodelight.methods.base import Method
from nodelight.methods.classification.auto_classify import AutoClassify
from nodelight.methods.classification.base import Classification
from nodelight.methods.classification.bayes import NBC, NBC2
from nodelight.methods.classification.gat import GAT
from nodelight.methods.classification.linbp import LinBP
from nodelight.methods.classification.link_based import NLB, NLB2
from nodelight.methods.classification.relational import Relational
from nodelight.methods.classification.voting import CDRN, CPD, CPDRN, WVRN
from nodelight.methods.clustering.agrwnc import AGRWNC
from nodelight.methods.clustering.auto_cluster import AutoCluster
from nodelight.methods.clustering.base import Clustering
from nodelight.methods.clustering.brwcd import BRWCD
from nodelight.methods.clustering.daegc import DAEGC
from nodelight.methods.clustering.daegcx2 import DAEGCX2
from nodelight.methods.clustering.greedy_entropy import GreedyEntropy
from nodelight.methods.clustering.lsenet import LSEnet
from nodelight.methods.embedding.anedf import ANEDF
from nodelight.methods.embedding.base import Embedding
from nodelight.methods.embedding.danep import DANEP
from nodelight.methods.embedding.hanep import HANEP
from nodelight.methods.embedding.ppmi_svd import PPMISVD

__all__ = [
    "AGRWNC",
    "ANEDF",
    "BRWCD",
    "CDRN",
    "CPD",
    "CPDRN",
    "DAEGC",
    "DAEGCX2",
    "DANEP",
    "GAT",
    "HANEP",
    "NBC",
    "NBC2",
    "NLB",
    "NLB2",
    "PPMISVD",
    "WVRN",
    "AutoClassify",
    "AutoCluster",
    "Classification",
    "Clustering",
    "Embedding",
    "GreedyEntropy",
    "LSEnet",
    "LinBP",
    "Method",
    "Relational",
]

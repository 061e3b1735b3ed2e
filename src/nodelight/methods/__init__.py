"""The methods: LightningModules, with a folder for each family."""

from nodelight.graph.sizes import Sizes
from nodelight.methods.auto_classify.method import AutoClassify
from nodelight.methods.auto_cluster import AutoCluster
from nodelight.methods.auto_link import AutoLink
from nodelight.methods.auto_regress import AutoRegress
from nodelight.methods.base import Method
from nodelight.methods.classification import Classification
from nodelight.methods.clustering import Clustering
from nodelight.methods.complex import ComplEx
from nodelight.methods.daegc.daegc import DAEGC
from nodelight.methods.daegc.daegcx2 import DAEGCX2
from nodelight.methods.entropy.greedy_entropy import GreedyEntropy
from nodelight.methods.entropy.lsenet import LSEnet
from nodelight.methods.gat.method import GAT
from nodelight.methods.gradient import GradientMethod
from nodelight.methods.link_prediction import LinkPrediction
from nodelight.methods.node_embedding import NodeEmbedding
from nodelight.methods.pyg.links import LinkPredictor
from nodelight.methods.pyg.nodes import NodeClassifier, NodeRegressor
from nodelight.methods.regression import Regression
from nodelight.methods.relational.base import Relational
from nodelight.methods.relational.bayes import NBC, NBC2
from nodelight.methods.relational.linbp import LinBP
from nodelight.methods.relational.link_based import NLB, NLB2
from nodelight.methods.relational.voting import CDRN, CPD, CPDRN, WVRN
from nodelight.methods.self_training.centers import SelfTraining
from nodelight.methods.solver import SolverMethod
from nodelight.methods.surfing.anedf import ANEDF
from nodelight.methods.surfing.base import Embedding
from nodelight.methods.surfing.danep import DANEP
from nodelight.methods.surfing.hanep import HANEP
from nodelight.methods.surfing.ppmi_svd import PPMISVD
from nodelight.methods.tags import Tags
from nodelight.methods.walks.agrwnc import AGRWNC
from nodelight.methods.walks.brwcd import BRWCD
from nodelight.tasks.base import Task
from nodelight.tasks.prediction import Prediction
from nodelight.training.stopping import StopEarly
from nodelight.training.targets import TargetUpdate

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
    "AutoLink",
    "AutoRegress",
    "Classification",
    "Clustering",
    "ComplEx",
    "Embedding",
    "GradientMethod",
    "GreedyEntropy",
    "LSEnet",
    "LinBP",
    "LinkPrediction",
    "LinkPredictor",
    "Method",
    "NodeClassifier",
    "NodeEmbedding",
    "NodeRegressor",
    "Prediction",
    "Regression",
    "Relational",
    "SelfTraining",
    "Sizes",
    "SolverMethod",
    "StopEarly",
    "Tags",
    "TargetUpdate",
    "Task",
]

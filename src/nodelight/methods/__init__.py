"""The methods: LightningModules, a file each, over one shallow base a task."""

from nodelight.methods.base import Method
from nodelight.methods.classification.base import Classification
from nodelight.methods.classification.gat import GAT
from nodelight.methods.clustering.base import Clustering
from nodelight.methods.clustering.daegc import DAEGC

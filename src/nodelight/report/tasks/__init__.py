"""Each task's part of the page: a view here, and a template of the same name."""

from nodelight.report.context import Context
from nodelight.report.tasks.base import TaskView
from nodelight.report.tasks.classification import ClassificationView
from nodelight.report.tasks.clustering import ClusteringView
from nodelight.report.tasks.embedding import EmbeddingView
from nodelight.report.tasks.forecast import ForecastView
from nodelight.report.tasks.links import LinksView
from nodelight.report.tasks.positives import PositivesView
from nodelight.report.tasks.regression import RegressionView
from nodelight.tasks.classification import is_ranking
from nodelight.tasks.forecast import ForecastTask

VIEWS: dict[str, type[TaskView]] = {
    "classification": ClassificationView,
    "clustering": ClusteringView,
    "embedding": EmbeddingView,
    "links": LinksView,
    "regression": RegressionView,
}


def view_for(run: Context) -> TaskView:
    """Return the view of the run's task, or the plain one if it has none."""
    if isinstance(run.task, ForecastTask):
        return ForecastView(run)
    if run.task.name == "classification" and is_ranking(run.dataset, run.prediction):
        return PositivesView(run)
    return VIEWS.get(run.task.name, TaskView)(run)

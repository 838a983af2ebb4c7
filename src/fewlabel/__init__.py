"""Good models from few labels: plan the budget, pick the items, learn from earlier tasks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewlabel.active_task import ActiveTask as ActiveTask
    from fewlabel.data.dataset import Dataset as Dataset
    from fewlabel.data.generated import linear_tasks as linear_tasks
    from fewlabel.data.generated import sinusoid_tasks as sinusoid_tasks
    from fewlabel.data.public import public_data as public_data
    from fewlabel.data.reading import read as read
    from fewlabel.embedding import embed as embed
    from fewlabel.errors import DataWarning as DataWarning
    from fewlabel.errors import FewlabelError as FewlabelError
    from fewlabel.estimator import FewLabelClassifier as FewLabelClassifier
    from fewlabel.learners.base import Learner as Learner
    from fewlabel.models.heads.base import Head as Head
    from fewlabel.models.loading import load as load
    from fewlabel.models.model import Model as Model
    from fewlabel.models.predictor import Predictor as Predictor
    from fewlabel.planning.bandit import TwoArms as TwoArms
    from fewlabel.planning.grid_search import grid as grid
    from fewlabel.planning.online import allocate as allocate
    from fewlabel.planning.planner import plan as plan
    from fewlabel.planning.result import Plan as Plan
    from fewlabel.planning.theory import LinearMAML as LinearMAML
    from fewlabel.planning.theory import LinearTheory as LinearTheory
    from fewlabel.project.project import Project as Project
    from fewlabel.reports.page import report as report
    from fewlabel.selection.strategies.base import Strategy as Strategy
    from fewlabel.shipping.export import export_onnx as export_onnx
    from fewlabel.studies import reproduce as reproduce
    from fewlabel.training.evaluation import evaluate as evaluate
    from fewlabel.training.policy.fitting import train_policy as train_policy
    from fewlabel.training.trainer import train as train
    from fewlabel.training.trainer import train_many as train_many

# Names load on first use, which keeps torch out of `import fewlabel` and `fewlabel --help`.
_HOMES = {
    "ActiveTask": "active_task",
    "DataWarning": "errors",
    "Dataset": "data.dataset",
    "FewlabelError": "errors",
    "FewLabelClassifier": "estimator",
    "train_policy": "training.policy.fitting",
    "Model": "models.model",
    "Plan": "planning.result",
    "Project": "project.project",
    "embed": "embedding",
    "Head": "models.heads.base",
    "Learner": "learners.base",
    "Strategy": "selection.strategies.base",
    "LinearMAML": "planning.theory",
    "LinearTheory": "planning.theory",
    "TwoArms": "planning.bandit",
    "allocate": "planning.online",
    "grid": "planning.grid_search",
    "Predictor": "models.predictor",
    "export_onnx": "shipping.export",
    "evaluate": "training.evaluation",
    "linear_tasks": "data.generated",
    "load": "models.loading",
    "plan": "planning.planner",
    "public_data": "data.public",
    "read": "data.reading",
    "reproduce": "studies",
    "report": "reports.page",
    "sinusoid_tasks": "data.generated",
    "train": "training.trainer",
    "train_many": "training.trainer",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fewlabel' has no attribute {name!r}")
    return getattr(import_module(f"fewlabel.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

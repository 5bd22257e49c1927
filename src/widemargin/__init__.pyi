from . import io as io
from . import kernels as kernels
from . import neural as neural
from . import plot as plot
from . import theory as theory
from ._estimators.certify import certify as certify
from ._estimators.classification import SVC as SVC
from ._estimators.classification import NuSVC as NuSVC
from ._estimators.linear.bounds import l1_min_c as l1_min_c
from ._estimators.linear.estimators import LinearSVC as LinearSVC
from ._estimators.linear.estimators import LinearSVR as LinearSVR
from ._estimators.one_class import OneClassSVM as OneClassSVM
from ._estimators.regression import SVR as SVR
from ._estimators.regression import NuSVR as NuSVR
from ._estimators.relatives.classifiers import ClassMeanClassifier as ClassMeanClassifier
from ._estimators.relatives.classifiers import KernelLogisticRegression as KernelLogisticRegression
from ._estimators.relatives.ridge import KernelRidge as KernelRidge
from ._formats.storage.model_file import load as load
from ._formats.storage.model_file import save as save
from ._meta.learning.estimators import LearnedKernelSVC as LearnedKernelSVC
from ._meta.learning.estimators import LearnedKernelSVR as LearnedKernelSVR
from ._meta.permutation.score import permutation_test_score as permutation_test_score
from ._meta.tuning.estimators import SVCCV as SVCCV
from ._meta.tuning.estimators import SVRCV as SVRCV
from ._solver.certificate import Certificate as Certificate
from ._support.errors import NotSeparableError as NotSeparableError
from ._tables.auto import AutoKernelClassifier as AutoKernelClassifier
from ._tables.auto import AutoKernelRegressor as AutoKernelRegressor
from ._tables.model import TableModel as TableModel
from ._tables.read.cells import TableWarning as TableWarning
from ._workflow.evaluation import evaluate as evaluate
from ._workflow.report import report as report
from ._workflow.validation import validate as validate
from .neural import DeepKernelSVC as DeepKernelSVC  # so that a stored class is found by its name

__version__: str

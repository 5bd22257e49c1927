"""An exact SVM on the features that a neural network has learned."""

from collections.abc import Callable
from dataclasses import field
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import validate_data

from widemargin._data.cluster.alignment import aligned
from widemargin._estimators.classification import SVC
from widemargin._estimators.parameters import NOT_NEGATIVE, POSITIVE, POSITIVE_OR_INF, parameters
from widemargin._estimators.predictions import Classifier
from widemargin._estimators.targets import checked_weights, require_no_missing
from widemargin._kernels.features import FeatureMap
from widemargin._meta.neural import calibration
from widemargin._meta.neural.inputs import checked_rows, untensored
from widemargin._meta.tuning.splits import group_numbers, shuffled_splits
from widemargin._meta.wrapper import ClassifierWrapper
from widemargin._model.state import State, are_names, require
from widemargin._support.arrays import Floats, Integers
from widemargin._support.errors import require_extra

_PASSED_TO_SVC = ("C", "tol", "class_weight", "probability", "n_jobs")
_COUNT = [Interval(Integral, 0, None, closed="left")]


@parameters
class DeepKernelSVC(
    Classifier, ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClassifierWrapper
):
    """Support vector classification on the features that a neural network learns.

    Use it for images, or when you have many unlabelled rows. A network Φ is first trained in
    minibatches, together with a linear output layer (the head). The head is then replaced by an
    exact `~widemargin.SVC` with the kernel k(x, z) = ⟨Φ(x), Φ(z)⟩. It needs PyTorch, which the
    ``neural`` extra installs.

    Parameters
    ----------
    network : torch.nn.Module, default=None
        A module that takes a batch of rows and returns their features. A copy of it is trained,
        starting from its weights. None gives a small multilayer perceptron for tables, or a
        convolutional network for images.
    C : float, default=1.0
        The C of the final SVM, whose features are centred and have a mean squared length of 1.
    loss : {"hinge", "logistic"}, default="hinge"
        The loss with which the network and its head are trained.
    max_epochs : int, default=100
        The most passes over the labelled rows. With 0, the labels do not train the network.
    batch_size : int, default=128
        The number of rows in each minibatch.
    learning_rate : float, default=0.003
        The peak learning rate of the AdamW optimiser. In each stage of training the rate rises
        briefly, and then falls to zero along a cosine.
    weight_decay : float, default=0.01
        The weight decay of AdamW.
    early_stopping : bool or "auto", default="auto"
        Whether to hold out validation rows, and keep the weights that have the lowest loss on them.
        "auto" does so if that gives at least 100 validation rows. The final SVM is fitted on all
        rows.
    validation_fraction : float, default=0.1
        The fraction of each class that early stopping holds out.
    patience : int, default=20
        Early stopping ends the training after this many epochs in a row whose validation loss is
        above the best.
    augment : callable, default=None
        A function that takes a batch as a tensor on `device`, and returns a randomly changed batch
        in which each row keeps its class. It turns on contrastive pre-training, and is applied to
        labelled batches too.
    pretrain_epochs : int, default=20
        The number of contrastive passes over the labelled and unlabelled rows, if `augment` is
        given.
    temperature : float, default=0.2
        The number by which the contrastive loss divides the cosine similarities.
    class_weight : dict or "balanced", default=None
        A multiplier for the sample weights of each class, in both the head's loss and the final
        SVM.
    probability : bool, default=False
        Whether to enable `predict_proba`. This trains three more networks, so that the
        probabilities are calibrated on held-out rows.
    tol : float, default=1e-3
        The tolerance of the final SVM, as in `~widemargin.SVC`.
    n_jobs : int, default=None
        The number of threads for the final SVM. None means every core. The network uses PyTorch's
        own threads.
    device : str or torch.device, default="cpu"
        Where the network runs: "cpu", "cuda", or a device such as "cuda:1". Predictions fall back
        to the CPU if that device is missing.
    random_state : int, RandomState or None, default=None
        Seeds everything that PyTorch draws during the fit. PyTorch's global generators are left as
        they were.
    verbose : bool, default=False
        Whether to show a progress bar on standard error.

    Attributes
    ----------
    kernel_ : FeatureMap
        The learned kernel, which you can pass to any other estimator. A later fit does not change
        it.
    network_ : torch.nn.Module
        The trained network, on the CPU and in evaluation mode.
    estimator_ : SVC
        The final SVM, fitted on ``transform(X)``. Its ``classes_``, ``support_``, ``n_support_``,
        ``coef_`` and ``intercept_`` are attributes of this estimator too.
    certificate_ : Certificate
        The certificate of the final SVM. It says nothing about the network, whose training is not
        convex.
    history_ : dict of lists
        The "contrastive_loss", "loss" and "validation_loss" of each epoch that had one.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of those features, if X had column names that are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.model_selection import train_test_split
    >>> from widemargin.neural import DeepKernelSVC
    >>> X, y = load_wine(return_X_y=True)
    >>> X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    >>> model = DeepKernelSVC(max_epochs=10, random_state=0).fit(X_train, y_train)
    >>> model.score(X_test, y_test) > 0.9
    True
    >>> model.transform(X_test).shape  # the learned features
    (45, 32)
    """

    network: Any = field(default=None, kw_only=False)
    C: float = 1.0
    loss: str = "hinge"
    max_epochs: int = 100
    batch_size: int = 128
    learning_rate: float = 3e-3
    weight_decay: float = 0.01
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.1
    patience: int = 20
    augment: Callable[[Any], Any] | None = None
    pretrain_epochs: int = 20
    temperature: float = 0.2
    class_weight: dict[Any, float] | str | None = None
    probability: bool = False
    tol: float = 1e-3
    n_jobs: int | None = None
    device: Any = "cpu"
    random_state: Any = None
    verbose: bool = False

    __module__ = "widemargin.neural"
    _wrapper_kind = "network"  # for `unwrap`
    _constraints: ClassVar[dict[str, Any]] = {
        "network": "no_validation",
        "C": [POSITIVE_OR_INF],
        "loss": [StrOptions({"hinge", "logistic"})],
        "max_epochs": _COUNT,
        "batch_size": [Interval(Integral, 2, None, closed="left")],
        "learning_rate": [POSITIVE],
        "weight_decay": [NOT_NEGATIVE],
        "early_stopping": ["boolean", StrOptions({"auto"})],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "patience": [Interval(Integral, 1, None, closed="left")],
        "augment": [None, callable],
        "pretrain_epochs": _COUNT,
        "temperature": [POSITIVE],
        "device": "no_validation",
    }
    _read_by_predictions = ("n_jobs",)
    _fit_name = "estimator_"
    _fit_attributes = ("_map", "estimator_", "feature_names_in_", "history_", "n_features_in_")

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        X_unlabelled: Any = None,
    ) -> Self:
        """Train the network and then the SVM. If the fit fails, the estimator stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or tensor of shape (n_samples, ...)
            A table, images as (n_samples, height, width) or (n_samples, channels, height, width),
            or whatever `network` takes. Sparse rows are made dense.
        y : array-like of shape (n_samples,)
            Class labels. -1 is a class like any other.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each row's loss, for the head and the SVM. Zero or less removes the row.
        groups : array-like of shape (n_samples,), default=None
            Rows with the same label are held out together.
        X_unlabelled : like X, default=None
            More rows for contrastive pre-training, which needs `augment`.

        Returns
        -------
        self
            The fitted estimator.
        """
        _require_torch()
        self._validate_params()
        if X_unlabelled is not None and (self.augment is None or not self.pretrain_epochs):
            raise ValueError(
                "X_unlabelled is used only by contrastive pre-training: pass augment, and "
                "pretrain_epochs above 0"
            )
        y, sample_weight = untensored(y), untensored(sample_weight)
        X, y, sample_weight, groups = aligned(X, y=y, sample_weight=sample_weight, groups=groups)
        with self._restored_on_failure():
            self._train(X, y, sample_weight, groups, X_unlabelled)
        return self

    def _train(self, X: Any, y: Any, sample_weight: Any, groups: Any, X_unlabelled: Any) -> None:
        from widemargin._meta.neural.feature_map import learn_map

        require_no_missing(y)
        y = validate_data(self, y=y)
        rows = checked_rows(self, X, None)
        check_consistent_length(rows, y)
        weights = checked_weights(sample_weight, len(rows))
        groups = group_numbers(groups, len(rows))
        generator = check_random_state(self.random_state)
        passed = {name: getattr(self, name) for name in _PASSED_TO_SVC}
        svm = SVC(kernel="linear", random_state=int(generator.randint(2**31 - 1)), **passed)
        # The SVM's own view of the labels, and its refusals, before any time goes into training.
        counted = svm._arrange(y, weights)
        pool, more = rows[counted.rows], None
        if X_unlabelled is not None:
            more = checked_rows(self, X_unlabelled, rows.shape[1:], "X_unlabelled")
            pool = np.concatenate([pool, more])
        own_groups = None if groups is None else groups[counted.rows]
        self._map, self.history_ = learn_map(
            self, pool, counted.labels, counted.weights, own_groups, generator
        )
        features = self._map.calibrate(rows, weights, self.device)
        self.estimator_ = svm.fit(features, y, sample_weight)
        if not hasattr(svm, "predict_proba"):
            return

        def pair_values(train: Integers, test: Integers) -> Floats:
            fold = clone(self).set_params(probability=False)
            own = None if groups is None else groups[train]
            fold.fit(rows[train], y[train], weights[train], own, X_unlabelled=more)
            fold.estimator_.decision_function_shape = "ovo"
            return fold.decision_function(rows[test])

        splits = shuffled_splits(rows, counted.rows, counted.labels, groups, calibration.FOLDS)
        calibration.recalibrate(svm, svm.classes_.searchsorted(y), weights, splits, pair_values)

    def transform(self, X: Any) -> Floats:
        """Return Φ(x) for each row: the network's outputs, centred and scaled by one number."""
        return self._rows(X)

    def _rows(self, X: Any) -> Floats:
        self._require_fit()
        return self._map(checked_rows(self, X, self._map.shape), self.device)

    @property
    def kernel_(self) -> FeatureMap:
        self._require_fit()
        # A copy that nobody will refit, and whose pickle needs no augmentation.
        fixed = DeepKernelSVC(device=self.device)
        names = getattr(self, "feature_names_in_", None)
        fixed._adopt(self._map, self.estimator_, self.history_, names)
        return FeatureMap(fixed.transform)

    @property
    def network_(self) -> Any:
        self._require_fit()
        return self._map.network

    @property
    def _n_features_out(self) -> int:
        return self._map.width

    def _export_parameters(self) -> State:
        """For a model file. The augmentation is code, and only a new fit would call it."""
        return {**self.get_params(deep=False), "augment": None, "device": str(self.device)}

    def _export_fit(self) -> State:
        return {
            "map": self._map.to_state(),
            "svm": self.estimator_,
            "history": self.history_,
            "feature_names": getattr(self, "feature_names_in_", None),
        }

    def _restore_fit(self, state: State) -> None:
        _require_torch()
        from widemargin._meta.neural.feature_map import NeuralMap

        svm, names = state["svm"], state["feature_names"]
        require(isinstance(svm, SVC) and svm.__sklearn_is_fitted__(), "svm")
        features = NeuralMap.from_state(state["map"])
        require(svm.shape_fit_[1:] == (features.width,), "svm")
        require(names is None or are_names(names, features.shape), "feature_names")
        self._adopt(features, svm, state["history"], names)

    def _adopt(self, features: Any, svm: SVC, history: State, names: Any) -> None:
        self._map, self.estimator_, self.history_ = features, svm, history
        self.n_features_in_ = features.shape[0]
        if names is not None:
            self.feature_names_in_ = names

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _require_torch() -> None:
    require_extra("neural", "DeepKernelSVC", "torch")

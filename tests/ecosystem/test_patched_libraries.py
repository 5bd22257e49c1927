"""Libraries that were imported before the patch fit with our solver, and give their results."""

from unittest import mock

import mne
import nibabel
import numpy as np
import pytest
import sklearn.svm._base
from imblearn.over_sampling import SVMSMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from mne.decoding import LinearModel, SlidingEstimator, cross_val_multiscore, get_coef
from nilearn.decoding import Decoder, DecoderRegressor
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import widemargin
from widemargin.io import from_sklearn


def plain_and_patched(work):
    """Return both results. In the second run, any call of LIBSVM's or LIBLINEAR's solver fails."""
    plain, base = work(), sklearn.svm._base
    widemargin.patch_sklearn()
    try:
        with (
            mock.patch.object(base.libsvm, "fit", None),
            mock.patch.object(base, "liblinear", None),
        ):
            return plain, work()
    finally:
        widemargin.unpatch_sklearn()


def test_imbalanced_learn_oversamples_around_the_same_support_vectors():
    X, y = make_classification(300, 5, weights=[0.85], random_state=0)

    def resample():
        sampler = SVMSMOTE(random_state=0)
        return sampler.fit_resample(X, y)[1], set(sampler.svm_estimator_.support_)

    (labels, support), (our_labels, our_support) = plain_and_patched(resample)
    np.testing.assert_array_equal(our_labels, labels)
    assert len(support ^ our_support) <= 2 < len(support)


def test_imbalanced_learns_pipeline_converts():
    X, y = make_classification(200, 5, weights=[0.8], random_state=0)
    original = make_sampling_pipeline(SVMSMOTE(random_state=0), SVC()).fit(X, y)
    model = from_sklearn(original)
    assert (type(model), type(model[-1])) == (type(original), widemargin.SVC)
    np.testing.assert_array_equal(model.predict(X), original.predict(X))


@pytest.mark.parametrize(
    ("kind", "estimator"), [(Decoder, "svc"), (Decoder, "svc_l1"), (DecoderRegressor, "svr")]
)
def test_nilearn_decodes_with_the_same_grid_and_weights(kind, estimator):
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    volumes = rng.normal(size=(4, 4, 4, len(y)))
    volumes[1:3, 1:3, 1] += 2 * y
    images = nibabel.Nifti1Image(volumes, np.eye(4))
    mask = nibabel.Nifti1Image(np.ones((4, 4, 4), np.uint8), np.eye(4))

    def decode():
        return kind(estimator, mask=mask, cv=3, screening_percentile=100).fit(images, y)

    plain, ours = plain_and_patched(decode)
    # nilearn chooses this grid by `isinstance`, and has none for a class that it does not know.
    assert all(chosen["C"] for chosen in ours.cv_params_.values())
    assert np.corrcoef(ours.coef_.ravel(), plain.coef_.ravel())[0, 1] > 0.99
    np.testing.assert_allclose(ours.predict(images), plain.predict(images), atol=0.01)


def test_mne_decodes_over_time():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    epochs = rng.normal(size=(len(y), 6, 4))
    epochs[:, :2, 2:] += 3 * y[:, None, None]

    def decode():
        with mne.use_log_level("error"):
            steps = make_pipeline(StandardScaler(), LinearModel(SVC(kernel="linear", tol=1e-5)))
            sliding = SlidingEstimator(steps, scoring="roc_auc")
            scores = cross_val_multiscore(sliding, epochs, y, cv=3)
            return scores, get_coef(sliding.fit(epochs, y), "patterns_", inverse_transform=True)

    (scores, patterns), (our_scores, our_patterns) = plain_and_patched(decode)
    assert our_scores[:, 2:].min() > 0.9
    np.testing.assert_allclose(our_scores, scores, atol=0.011)
    np.testing.assert_allclose(our_patterns, patterns, atol=0.01)

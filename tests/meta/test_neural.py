"""DeepKernelSVC: what it learns, and what it promises about the caller's state."""

from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.datasets import load_digits, make_moons

from widemargin import SVC, SVCCV, KernelLogisticRegression, OneClassSVM, certify
from widemargin.kernels import RBF, check_mercer
from widemargin.neural import DeepKernelSVC

torch = pytest.importorskip("torch")
nn = torch.nn
pytestmark = pytest.mark.usefixtures("one_torch_thread")

X, Y = make_moons(200, noise=0.15, random_state=0)
FRESH, FRESH_Y = make_moons(500, noise=0.15, random_state=1)
NO_CARD = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=NO_CARD)]


def quick(network=None, **settings):
    return DeepKernelSVC(network, **{"max_epochs": 3, "random_state": 0, **settings})


def small_network():
    torch.manual_seed(0)
    layers = nn.Linear(2, 16), nn.BatchNorm1d(16), nn.Tanh(), nn.Dropout(0.1), nn.Linear(16, 4)
    return nn.Sequential(*layers)


def jitter(batch):
    return batch + 0.05 * torch.randn_like(batch)


def rings(count, seed):
    """The class is the radius. A few rows leave most angles unseen."""
    rng = np.random.default_rng(seed)
    y, angles = np.arange(count) % 2, rng.uniform(0, 2 * np.pi, count)
    radii = 1 + y + rng.normal(0, 0.05, count)
    return radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]), y


def turn(batch):
    angles = 2 * np.pi * torch.rand(len(batch), 1, device=batch.device)
    return angles.cos() * batch + angles.sin() * torch.stack([-batch[:, 1], batch[:, 0]], 1)


@pytest.fixture(scope="module")
def fitted(one_torch_thread):
    return quick(max_epochs=40).fit(X, Y)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_training_makes_the_moons_separable(loss, device):
    narrow = nn.Sequential(*small_network()[:3], nn.Linear(16, 1))
    settings = {"loss": loss, "device": device, "learning_rate": 0.05}
    untrained, trained = (quick(narrow, max_epochs=n, **settings).fit(X, Y) for n in (0, 40))
    assert untrained.score(FRESH, FRESH_Y) < 0.9
    assert trained.score(FRESH, FRESH_Y) > 0.94


def test_the_losses_are_the_textbook_ones():
    from widemargin._meta.neural import training

    scores, classes = torch.tensor([[2.0, 1.5, -1], [0, 3, 0.5]]), torch.tensor([0, 2])
    assert training._HEADS["hinge"](scores, classes).tolist() == [0.5, 0.5 + 3.5]
    expected = np.log(np.exp(scores.numpy()).sum(1)) - [2, 0.5]
    assert_allclose(training._HEADS["logistic"](scores, classes), expected, rtol=1e-6)
    # Each row has a cosine of 1 with its partner, and of -1 with the other two.
    features = torch.tensor([[6.0], [4], [7], [3]])
    assert float(training._contrastive(features, 2)) == pytest.approx(np.log(1 + 2 / np.e))


def test_the_final_svm_is_libsvms_on_the_learned_features():
    weights = np.arange(len(Y)) % 3
    settings = {"C": 3, "tol": 1e-7, "class_weight": {0: 2}}
    model = quick(**settings).fit(X, Y, weights)
    peer = svm.SVC(kernel="linear", **settings).fit(model.transform(X), Y, weights)
    expected = peer.decision_function(model.transform(FRESH))
    assert_allclose(model.decision_function(FRESH), expected, atol=1e-4)
    assert_allclose(model.coef_, peer.coef_, atol=1e-4)
    assert model.certificate_.status == certify(model, X, Y, weights).status == "optimal"
    assert certify(model, X, Y, 5 * weights).status != "optimal"


def test_features_are_the_networks_outputs_centred_and_scaled(fitted):
    raw = fitted.network_(torch.tensor(X, dtype=torch.float32)).detach().numpy()
    assert_allclose(fitted.transform(X), (raw - raw.mean(0)) / raw.var(0).sum() ** 0.5, atol=1e-5)


def test_a_row_has_the_same_features_alone_as_among_others(fitted):
    alone = np.concatenate([fitted.transform(row[None]) for row in X[:30]])
    assert_array_equal(alone, fitted.transform(X)[:30])


def test_other_estimators_take_the_learned_kernel(fitted):
    kernel, features = fitted.kernel_, fitted.transform(X)
    assert_allclose(kernel(X), features @ features.T, atol=1e-12)
    assert check_mercer(kernel, X).ok
    same = SVC(kernel=kernel).fit(X, Y)
    assert_allclose(same.decision_function(FRESH), fitted.decision_function(FRESH), atol=1e-6)
    for other in (
        SVC(kernel=kernel + 0.1 * RBF()),
        SVCCV(kernel=kernel, Cs=[1, 10], cv=2),
        KernelLogisticRegression(kernel=kernel),
    ):
        assert other.fit(X, Y).score(FRESH, FRESH_Y) > 0.95
    assert OneClassSVM(kernel=kernel).fit(X[Y == 0]).certificate_.status == "optimal"


def test_a_later_fit_leaves_an_offered_kernel_alone():
    model = quick().fit(X, Y)
    kernel = model.kernel_
    before = kernel(X[:5])
    model.set_params(random_state=1).fit(X, Y)
    assert_array_equal(kernel(X[:5]), before)
    assert not np.allclose(model.kernel_(X[:5]), before)


@pytest.mark.parametrize("device", DEVICES)
def test_unlabelled_rows_and_an_augmentation_make_up_for_labels(device):
    (few, labels), (unlabelled, _), (fresh, truth) = rings(4, 0), rings(500, 1), rings(300, 2)
    model = quick(augment=turn, max_epochs=0, pretrain_epochs=15, device=device)
    model.fit(few, labels, X_unlabelled=unlabelled)
    assert model.score(fresh, truth) > SVC(C=10).fit(few, labels).score(fresh, truth) + 0.1
    similar = model.kernel_(fresh, turn(torch.tensor(fresh)).numpy())
    assert np.diag(similar).mean() > 0.7
    assert abs(similar.mean()) < 0.1


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("shape", [(8, 8), (1, 8, 8)])
def test_images_get_a_convolutional_network(shape, device):
    pixels, y = load_digits(return_X_y=True)
    images = pixels.astype(np.uint8).reshape(-1, *shape)
    model, again = (
        quick(batch_size=40, device=device).fit(images[:400], y[:400]) for _ in range(2)
    )
    assert any(isinstance(layer, nn.Conv2d) for layer in model.network_)
    assert model.score(images[400:600], y[400:600]) > 0.7
    assert_array_equal(model.transform(images[:50]), again.transform(images[:50]))
    # Wherever it was trained, the CPU finds the same support vectors.
    assert certify(model.set_params(device="cpu"), images[:400], y[:400]).status == "optimal"
    other = SVC(kernel=model.kernel_).fit(images[:400], y[:400])
    assert_array_equal(other.predict(images[400:450]), model.predict(images[400:450]))


@pytest.mark.parametrize("shape", [(3, 5, 37), (2, 1, 1), (1, 9), (2, 2, 2, 2)])
def test_the_default_networks_take_any_shape(shape):
    y = np.arange(20) % 2
    rows = (np.random.default_rng(0).normal(size=(20, *shape)).T + 9 * y).T
    assert quick().fit(rows, y).score(rows, y) == 1


@pytest.mark.parametrize(("scale", "offset"), [(1e3, 1e12), (1e-60, 0), (1e60, 0)])
def test_the_default_network_does_not_mind_units(scale, offset):
    model = quick(max_epochs=40).fit(X * [scale, 1] + [offset, 0], Y)
    assert model.score(FRESH * [scale, 1] + [offset, 0], FRESH_Y) > 0.95


@pytest.mark.parametrize("device", DEVICES)
def test_early_stopping_keeps_the_best_epoch(device):
    seen = []

    class Watched(nn.Sequential):
        def train(self, mode=True):
            if self.training and not mode:
                seen.append(self[0].weight.detach().cpu().clone())
            return super().train(mode)

    rng = np.random.default_rng(0)
    noise = rng.normal(size=(200, 30))
    noisy_labels = noise[:, 0] + rng.normal(size=200) > 0
    torch.manual_seed(0)
    network = Watched(nn.Linear(30, 64), nn.ReLU()).eval()
    seen.clear()
    settings = {"early_stopping": True, "validation_fraction": 0.4, "patience": 4}
    model = quick(network, max_epochs=100, learning_rate=0.02, device=device, **settings)
    validation = model.fit(noise, noisy_labels).history_["validation_loss"]
    best = np.argmin(validation)
    assert len(seen) == len(validation) == best + 1 + 4 < 100
    assert torch.equal(model.network_[0].weight, seen[best])
    assert model.estimator_.shape_fit_[0] == 200


def test_only_enough_rows_are_held_out_unasked():
    for rows, held in ((990, False), (1000, True)):
        model = quick(max_epochs=1).fit(*make_moons(rows, noise=0.1, random_state=0))
        assert bool(model.history_["validation_loss"]) == held


@pytest.mark.parametrize("device", DEVICES)
def test_the_seed_decides_everything_and_the_callers_state_is_untouched(device):
    network = small_network()
    weights = deepcopy(network.state_dict())

    def generators():
        cards = torch.cuda.get_rng_state_all() if device == "cuda" else []
        return torch.cat([torch.get_rng_state(), *cards])

    def features(seed):
        torch.rand(1), torch.rand(1, device=device)
        before = generators()
        model = quick(network, augment=jitter, pretrain_epochs=1, random_state=seed, device=device)
        result = model.fit(X, Y).transform(X)
        assert torch.equal(generators(), before)
        return result

    first = features(1)
    with torch.inference_mode():
        assert_array_equal(features(1), first)
    assert not np.allclose(features(2), first)
    assert network.training
    assert not torch.backends.cudnn.deterministic
    assert all(torch.equal(weights[name], value) for name, value in network.state_dict().items())


def test_weights_reach_the_network():
    flipped = np.concatenate([X, X]), np.concatenate([Y, 1 - Y])
    faint = quick(max_epochs=20).fit(*flipped, np.repeat([1, 1e-3], 200))
    assert faint.history_["loss"][-1] < 0.2
    removed = quick().fit(*flipped, np.repeat([1, 0], 200))
    assert_array_equal(removed.transform(X), quick().fit(X, Y).transform(X))


class Strict(nn.Linear):
    def forward(self, rows):
        assert rows.dtype == torch.float32
        return super().forward(rows)


class Casting(nn.Linear):
    def forward(self, rows):
        return super().forward(rows.float()).squeeze()


@pytest.mark.parametrize(
    "build",
    [
        nn.Identity,
        lambda: nn.LazyLinear(3),
        lambda: Casting(2, 3),
        lambda: Strict(2, 3),
        pytest.param(
            lambda: torch.jit.script(nn.Linear(2, 3)),
            marks=pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated"),
        ),
        lambda: nn.Linear(2, 3).double(),
        lambda: nn.Linear(2, 3).bfloat16(),
        lambda: nn.Linear(2, 3).requires_grad_(False),
        lambda: nn.Sequential(nn.Hardtanh(-2, 2, inplace=True), nn.Linear(2, 3)),
    ],
)
def test_unusual_modules(build):
    torch.manual_seed(0)
    rows = X.copy()
    model = quick(build(), C=100).fit(rows, Y)
    assert model.score(rows, Y) > 0.8
    assert model.predict(rows[:1]).shape == (1,)
    assert_array_equal(rows, X)


def test_a_frozen_part_computes_what_it_did():
    frozen = small_network().requires_grad_(False).eval()
    trained = quick(nn.Sequential(frozen, nn.BatchNorm1d(4))).fit(X, Y).network_
    rows = torch.tensor(X, dtype=torch.float32)
    assert torch.equal(trained[0](rows), frozen(rows))
    assert trained[1].running_mean.any()


def test_a_lone_row_of_a_reversed_array(fitted):
    assert_array_equal(fitted.transform(X[:1][::-1]), fitted.transform(X[:1]))


@pytest.mark.parametrize("dtype", [np.int64, np.int8, np.uint16, np.uint64])
def test_an_embedding_gets_whole_numbers(dtype):
    tokens = np.random.default_rng(0).integers(6, size=(60, 2)).astype(dtype)
    model = quick(nn.Embedding(6, 8, sparse=dtype is np.int8), C=100).fit(tokens, tokens[:, 1] % 2)
    assert model.score(tokens, tokens[:, 1] % 2) == 1
    with pytest.raises(ValueError, match="whole numbers"):
        model.predict(tokens / 2)


@pytest.mark.parametrize("device", DEVICES)
def test_tensors_are_taken_as_arrays(device):
    rows, labels = torch.tensor(X, device=device).requires_grad_(), torch.tensor(Y, device=device)
    model = quick().fit(rows, labels)
    assert_array_equal(model.transform(rows), quick().fit(X, Y).transform(X))
    assert model.score(rows.to_sparse(), labels) == model.score(X, Y)


@pytest.mark.parametrize("terminal", [False, True])
def test_the_progress_bar_is_on_standard_error_when_asked_for(terminal, capsys, monkeypatch):
    monkeypatch.setattr("rich.console.Console.is_terminal", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    model = quick(augment=jitter, pretrain_epochs=2)
    model.fit(X, Y)
    assert capsys.readouterr() == ("", "")
    model.set_params(verbose=True).fit(X, Y)
    out, err = capsys.readouterr()
    assert not out
    assert all(words in err for words in ("pre-training", "epoch 2/2", "epoch 3/3"))
    assert ("\x1b[" in err) == terminal

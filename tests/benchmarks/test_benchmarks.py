"""The benchmarks, on tiny synthetic data. Nothing here depends on a timing or on the internet."""

import bz2
import dataclasses
import http.server
import json
import threading
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks import compare, datasets, measure, published, report, sources
from benchmarks.engines import OURS, PEERS
from benchmarks.optimality import kkt_violation
from benchmarks.sources import SOURCES, DataError, Folder
from benchmarks.workloads import WORKLOADS, Workload

GOOD = measure.Result(1, 1, None, 10, score=0.9, kkt_violation=1e-3)
PROBLEMS = {
    "binary": (Workload("", "SVC", {"C": 2, "gamma": 0.5}), 2),
    "multiclass": (Workload("", "SVC", {"C": 2, "gamma": 0.5}), 4),
    "sparse": (Workload("", "SVC", {"C": 2, "gamma": 0.5}, csr=True), 3),
    "poly": (WORKLOADS["usps-poly"], 3),
    "nu": (WORKLOADS["magic-nu"], 3),
    "regression": (WORKLOADS["cadata-svr"], 4),
    "one-class": (WORKLOADS["codrna-oneclass"], 2),
}


def blobs(rows: int, classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    y = rng.integers(1, classes + 1, rows)
    return rng.normal(size=(rows, 4)) + y[:, None], y


def as_published(file: str, rows: int = 50) -> bytes:
    X, y = blobs(rows)
    if file.endswith(".data"):
        lines = [",".join([*map(str, x), "gh"[label - 1]]) for x, label in zip(X, y, strict=True)]
    else:
        cells = [" ".join(f"{j}:{abs(v):.3f}" for j, v in enumerate(x, 1)) for x in X]
        lines = [f"{label} {row}" for label, row in zip(y, cells, strict=True)]
    text = "\n".join(lines).encode()
    return bz2.compress(text) if file.endswith(".bz2") else text


def fitted(problem: str, peer: str = "sklearn") -> tuple[Any, Workload, Any, np.ndarray]:
    workload, classes = PROBLEMS[problem]
    X, y = blobs(120, classes)
    X = sparse.csr_matrix(X) if workload.csr else X
    return PEERS[peer].build(workload).fit(X, y), workload, X, y


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    X, y = blobs(200)
    np.savez(tmp_path / "codrna", X_train=X[:150], y_train=y[:150], X_test=X[150:], y_test=y[150:])
    return tmp_path


@pytest.fixture
def mirror(monkeypatch: pytest.MonkeyPatch) -> Iterator[str]:
    """Serve any file under /whole, half of it under /cut, and nothing elsewhere."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            _, mode, file = self.path.split("/")
            body = as_published(file)
            self.send_response(200 if mode in ("whole", "cut") else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if mode == "cut" else body)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
        thread.join()


@pytest.mark.parametrize("peer", ["sklearn", "libsvm"])
@pytest.mark.parametrize("problem", PROBLEMS)
def test_check_accepts_reference_solvers(problem: str, peer: str) -> None:
    if not PEERS[peer].installed():
        pytest.skip(f"{peer} is not installed")
    model, workload, X, y = fitted(problem, peer)
    assert kkt_violation(model, workload, X, y) <= report.KKT_LIMIT
    if workload.estimator != "OneClassSVM":  # its training rows on the boundary may go either way
        np.testing.assert_allclose(model.predict(X), fitted(problem)[0].predict(X), atol=0.01)


@pytest.mark.parametrize("fault", ["intercept", "signs", "one coefficient", "nan", "stopped early"])
@pytest.mark.parametrize("problem", PROBLEMS)
def test_check_rejects_a_spoiled_model(problem: str, fault: str) -> None:
    model, workload, X, y = fitted(problem)
    if fault == "stopped early":
        model.set_params(tol=0.3).fit(X, y)
    coef, intercept = datasets.dense(model.dual_coef_).copy(), model.intercept_.copy()
    if fault == "intercept":
        intercept[-1] += 0.1
    elif fault == "signs":
        coef = -coef
    elif fault == "one coefficient":
        coef.flat[np.abs(coef).argmax()] *= 0.9
    elif fault == "nan":
        intercept[0] = np.nan
    spoiled = SimpleNamespace(support_=model.support_, dual_coef_=coef, intercept_=intercept)
    assert kkt_violation(spoiled, workload, X, y) > report.KKT_LIMIT


@pytest.mark.parametrize("name", WORKLOADS)
def test_workloads_load_from_published_files(name: str, tmp_path: Path) -> None:
    workload = WORKLOADS[name]
    source = SOURCES[workload.data]
    for file in source.files:
        (tmp_path / file).write_bytes(as_published(file, 8_010 if name == "letter" else 50))
    X, y, X_test, y_test = workload.load(Folder(tmp_path))
    assert X.shape[0] == len(y) > X_test.shape[0] * 0.9
    assert X_test.shape == (len(y_test), X.shape[1])
    assert X.dtype == X_test.dtype == np.float64
    assert sparse.issparse(X) == workload.csr
    assert PEERS["sklearn"].build(workload).fit(X[:40], y[:40]).predict(X_test).any()


def test_a_published_csv_has_a_header_and_its_target_first(tmp_path: Path) -> None:
    lines = ['"RMSD","F1","F2"', *(f"{row},{2 * row},{3 * row}" for row in range(10))]
    (tmp_path / "CASP.csv").write_text("\n".join(lines))
    X, y, _, y_test = datasets.read("protein_casp", Folder(tmp_path))
    assert sorted([*y, *y_test]) == list(range(10))
    np.testing.assert_array_equal(X, np.outer(y, [2, 3]))


def test_sparse_archive_tests_on_the_rows_it_does_not_train_on(tmp_path: Path) -> None:
    X = sparse.identity(20, format="csr")
    parts = {"indices": X.indices, "indptr": X.indptr, "shape": X.shape}
    np.savez(tmp_path / "news20", data=X.data.astype(np.float16), y=np.arange(20), **parts)
    split = dataclasses.replace(WORKLOADS["news20-csr"], max_rows=12).load(Folder(tmp_path))
    assert split.X.indices.tolist() == split.y.tolist() == list(range(12))
    assert split.X_test.indices.tolist() == split.y_test.tolist() == list(range(12, 20))


@pytest.mark.parametrize("content", [b"", b"<html>not data</html>"])
@pytest.mark.parametrize("file", ["w8a", "w8a.npz", "w8a.bz2"])
def test_damaged_file_is_named(file: str, content: bytes, tmp_path: Path) -> None:
    (tmp_path / file).write_bytes(content)
    with pytest.raises(DataError, match=f"could not read .*{file}"):
        datasets.read("w8a", Folder(tmp_path))


def test_download_keeps_the_files_for_next_time(mirror: str, tmp_path: Path) -> None:
    target = tmp_path / "new"
    first = datasets.read("usps", Folder(target, download=True, mirror=f"{mirror}/whole"))
    assert sorted(path.name for path in target.iterdir()) == ["usps.bz2", "usps.t.bz2"]
    again = datasets.read("usps", Folder(target, download=True, mirror=f"{mirror}/gone"))
    np.testing.assert_array_equal(first.y, again.y)


@pytest.mark.parametrize(("mode", "reason"), [("cut", "received"), ("gone", "404")])
def test_failed_download_leaves_nothing(
    mode: str, reason: str, mirror: str, tmp_path: Path
) -> None:
    with pytest.raises(DataError, match=f"could not download .*{reason}"):
        Folder(tmp_path, download=True, mirror=f"{mirror}/{mode}").locate("w8a")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("program", [compare, published])
def test_missing_data_gets_a_remedy(
    program: Any, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: Any
) -> None:
    def offline(*args: Any, **kwargs: Any) -> None:
        raise urllib.error.URLError("network is unreachable")

    monkeypatch.setattr(urllib.request, "urlopen", offline)
    assert program.main(["--data", str(tmp_path)]) == 2
    assert f"Add --download to fetch {sources.LIBSVM}" in capsys.readouterr().err
    assert program.main(["--data", str(tmp_path), "--download"]) == 2
    assert "Check the connection" in capsys.readouterr().err


def test_speedups_are_against_the_fastest_peer_at_each_step() -> None:
    def comparison(fit: float) -> report.Comparison:
        fits_fast = dataclasses.replace(GOOD, fit_seconds=fit, predict_seconds=50)
        predicts_fast = dataclasses.replace(GOOD, fit_seconds=50, predict_seconds=3)
        results = {OURS: GOOD, "sklearn": fits_fast, "libsvm": predicts_fast}
        return report.Comparison("a9a", (10, 2), 5, results)

    both = [comparison(2), comparison(8)]
    assert [report.mean_speedup(both, step) for step in report.STEPS] == pytest.approx([4, 3])


@pytest.mark.parametrize(
    "flaw", [{"kkt_violation": 1.6e-3}, {"kkt_violation": np.inf}, {"score": 0.89}, "crash"]
)
def test_bad_result_fails_the_run(
    flaw: Any, folder: Path, monkeypatch: pytest.MonkeyPatch, capsys: Any
) -> None:
    def in_child(job: measure.Job, timeout: float | None) -> measure.Result:
        if job.engine.label != OURS:
            return GOOD
        if flaw == "crash":
            raise measure.EngineError("exit status 1.")
        return dataclasses.replace(GOOD, **flaw)

    monkeypatch.setattr(measure, "in_child", in_child)
    out = folder / "out.json"
    assert compare.main(["codrna", "--data", str(folder), "--json", str(out)]) == 1
    assert "FAILED on codrna" in capsys.readouterr().out
    assert json.loads(out.read_text())["mean_speedup"]["fit_seconds"] is None
    assert "Infinity" not in out.read_text()


def test_compare_end_to_end(folder: Path, monkeypatch: pytest.MonkeyPatch, capsys: Any) -> None:
    monkeypatch.setitem(PEERS, "onedal", dataclasses.replace(PEERS["onedal"], package="_absent_"))
    out = folder / "out.json"
    arguments = ["--data", str(folder), "--peers", "sklearn,onedal", "codrna", "--json", str(out)]
    assert compare.main(arguments) == 0
    page = capsys.readouterr().out
    for expected in ("geometric mean", "Skipped onedal", SOURCES["codrna"].credit):
        assert expected in page
    results = json.loads(out.read_text())["workloads"]["codrna"]["results"]
    assert list(results) == [OURS, "sklearn"]


@pytest.mark.parametrize(("points", "factor", "status"), [(0, 1, 0), (2, 1, 1), (0, 1.001, 1)])
def test_published_notices_a_mismatch(
    points: float, factor: float, status: int, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    (tmp_path / "text").mkdir()
    for file in SOURCES["svmguide1"].files:
        (tmp_path / "text" / file).write_bytes(as_published(file))
    X, y, X_test, y_test = published.CASES[0].workload().load(Folder(tmp_path))
    reference = svm.SVC(gamma=0.25, tol=1e-8).fit(X, y)
    beta = reference.dual_coef_[0]
    kernel = rbf_kernel(reference.support_vectors_, gamma=0.25)
    objective = beta @ kernel @ beta / 2 - np.abs(beta).sum()
    accuracy = 100 * reference.score(X_test, y_test)
    case = published.Case("svmguide1", False, accuracy + points, objective * factor)
    monkeypatch.setattr(published, "CASES", (case,))
    assert published.main(["--data", str(tmp_path)]) == status


@pytest.mark.parametrize(("accuracy", "status"), [(25, 1), (50, 0), (75, 0), (100, 1)])
def test_a_published_accuracy_may_count_a_row_on_the_boundary_either_way(
    accuracy: float, status: int, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    # Of the test rows two are right, one is wrong, and one lies halfway between the classes.
    X, X_test = np.outer([-1, 1], np.ones(4)), np.outer([-1, 1, 1, 0], np.ones(4))
    np.savez(tmp_path / "svmguide1", X_train=X, y_train=[0, 1], X_test=X_test, y_test=[0, 1, 0, 1])
    monkeypatch.setattr(published, "CASES", (published.Case("svmguide1", False, accuracy),))
    assert published.main(["--data", str(tmp_path)]) == status

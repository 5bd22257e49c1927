"""The commands on folders of Parquet files, here and on a cluster."""

import json
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from commands import PENGUINS, runner
from pyarrow import parquet

from widemargin import load
from widemargin.io import read_table


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    return runner(tmp_path, monkeypatch, capsys)


@pytest.fixture
def table(run):
    """Penguins with gaps, an ID and weights, as one file and as a folder of uneven ones."""
    table = pd.read_csv(PENGUINS)
    table.insert(0, "id", [f"bird {number}" for number in range(len(table))])
    table["weight"] = np.arange(len(table)) % 5
    table.loc[::30, "bill_depth_mm"] = table.loc[3::50, "island"] = table.loc[7, "species"] = None
    table.to_parquet("whole.parquet")
    Path("birds").mkdir()
    for number, rows in {1: slice(40), 2: slice(0), 9: slice(40, 41), 10: slice(41, None)}.items():
        table[rows].iloc[:, :: -1 if number == 9 else 1].to_parquet(
            f"birds/part.{number}.parquet", row_group_size=100
        )
    for name in ("_SUCCESS", ".part.1.parquet.crc", "README.txt"):
        Path("birds", name).write_text("not data")
    return table


@pytest.fixture
def cluster(scheduler_address):
    return f"--scheduler {scheduler_address}"


def test_a_folder_is_one_table(run, table):
    pd.testing.assert_frame_equal(read_table("birds"), read_table("whole.parquet"))
    run("fit birds --target species -o model.wm")
    assert run("predict model.wm birds").out == run("predict model.wm whole.parquet").out
    assert "one of the files" in run("predict model.wm birds -o birds/part.1.parquet", 1).err


def test_folders_that_are_named_for_values_give_a_column(run, table):
    table = table.dropna(subset="species").replace("Gentoo", "Gen/too")
    table.to_parquet("by-kind", partition_cols=["species"], index=False)
    found = read_table("by-kind").set_index("id")["species"]
    assert found.to_dict() == table.set_index("id")["species"].to_dict()


def test_a_folder_may_give_a_column_of_any_name(tmp_path):
    (tmp_path / "self=yes").mkdir()
    parquet.write_table(pa.table({"x": [1, 2]}), tmp_path / "self=yes" / "part.parquet")
    assert read_table(tmp_path).to_dict("list") == {"self": ["yes", "yes"], "x": [1, 2]}


def test_a_linked_folder_is_read_once(run, table):
    Path("extra").mkdir()
    table[:7].to_parquet("extra/part.parquet")
    for name, target in {"above": "..", "again": ".", "x": "../extra", "y": "../extra"}.items():
        Path("birds", name).symlink_to(target, target_is_directory=True)
    assert len(read_table("birds")) == len(table) + 7


def commit(version, *actions):
    Path("delta/_delta_log").mkdir(parents=True, exist_ok=True)
    Path(f"delta/_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


@pytest.fixture
def delta(run):
    """Four files of one row, of which the log has added two and removed one."""
    commit(0, {"add": {"path": "0.parquet"}}, {"add": {"path": "1.parquet"}})
    commit(1, {"remove": {"path": "0.parquet"}})
    for number, name in enumerate(["0", "1", "2 b", "3"]):
        pd.DataFrame({"x": [number]}).to_parquet(f"delta/{name}.parquet")


def test_a_delta_table_has_the_files_that_its_log_keeps(delta):
    commit(2, {"add": {"path": "2%20b.parquet"}})
    assert read_table("delta")["x"].tolist() == [1, 2]


def test_a_delta_log_may_start_at_a_checkpoint(delta):
    for path in Path("delta/_delta_log").iterdir():
        path.unlink()
    commit(11, {"add": {"path": "3.parquet", "partitionValues": {"site": "q"}}})
    with pytest.raises(ValueError, match="version 0 is missing"):
        read_table("delta")
    kind = pa.struct({"path": pa.string(), "partitionValues": pa.map_(pa.string(), pa.string())})
    added = pa.array([{"path": "1.parquet", "partitionValues": [("site", "p")]}, None], kind)
    checkpoint = pa.table({"add": added, "remove": [None, {"path": "0.parquet"}]})
    parquet.write_table(checkpoint, f"delta/_delta_log/{10:020}.checkpoint.parquet")
    assert read_table("delta").to_dict("list") == {"site": ["p", "q"], "x": [1, 3]}


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ({"add": {"path": "3.parquet", "deletionVector": {"cardinality": 1}}}, "deletion vectors"),
        ({"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}, "column mapping"),
        ({"protocol": {"readerFeatures": ["v2Checkpoint"]}}, "v2Checkpoint"),
        ({"add": {"path": "../other.parquet"}}, "outside its folder"),
        ({"add": 3}, "log cannot be read"),
    ],
)
def test_what_a_delta_log_asks_is_done_or_refused(delta, action, cause):
    commit(2, action)
    with pytest.raises(ValueError, match=cause):
        read_table("delta")


@pytest.mark.parametrize(
    ("record", "kind"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/1.commit", "Hudi")]
)
def test_other_tables_with_a_history_are_refused(table, record, kind):
    Path("birds", record).parent.mkdir()
    Path("birds", record).touch()
    with pytest.raises(ValueError, match=kind):
        read_table("birds")


def test_faults_in_a_folder_name_the_file(run, table):
    Path("nothing").mkdir()
    assert "nothing: the folder has no Parquet files" in run("fit nothing -o model.wm", 1).err
    table.drop(columns="island").to_parquet("birds/part.11.parquet")
    message = "birds: part.11.parquet: it and the first file differ in columns: 'island'"
    assert message in run("fit birds -o model.wm", 1).err
    Path("birds/part.11.parquet").write_bytes(b"PAR1 cut short")
    assert "part.11.parquet: the Parquet file is damaged" in run("fit birds -o model.wm", 1).err


@pytest.mark.parametrize(
    "flags",
    [
        "--target species --weights weight --fill island=Dream --kernel laplacian",
        "--target body_mass_g --drop weight --no-scale --gamma 0.001",
        "--formulation one-class --nu 0.2 --categorical weight",
    ],
)
def test_a_cluster_trains_the_same_model(run, table, cluster, flags):
    table[:1].mask(lambda row: row == row).to_parquet("birds/part.11.parquet")  # an empty row
    here = run(f"fit birds {flags} --tol 1e-7 -o here.wm --json").json
    there = run(f"fit birds {flags} --tol 1e-7 -o there.wm --json {cluster}").json
    for fact in ("data", "classes", "columns", "decisions", "settings"):
        assert there[fact] == here[fact]
    assert there["certificate"]["status"] == "optimal"
    assert there["certificate"]["dual"] == pytest.approx(here["certificate"]["dual"], rel=1e-9)
    assert load("there.wm")._origin == load("here.wm")._origin


def test_a_cluster_tunes_and_predicts(run, table, cluster, monkeypatch):
    monkeypatch.setattr("widemargin._workflow.predictions._ROWS_A_TASK", 16)
    fit = "fit birds --target species --tune --gamma 0.1 --C 2 --cv 2 --proba -o model.wm --json"
    assert run(f"{fit} {cluster}").json["tuning"] == run(fit).json["tuning"]
    predict = "predict model.wm birds --proba --id id"
    assert run(f"{predict} {cluster}") == run(predict)


def test_what_a_cluster_cannot_do_is_refused(run, table, cluster, monkeypatch):
    fit = f"--target species -o model.wm {cluster}"
    assert "needs --tune" in run(f"fit birds {fit} --cv 3", 2).err
    assert "kernel SVMs" in run(f"fit birds {fit} --formulation linear", 2).err
    assert "a Parquet file or a folder" in run(f"fit penguins.csv {fit}", 1).err
    message = "birds: row 4, column 'island': the value is missing"
    assert message in run(f"fit birds {fit} --missing error", 1).err
    monkeypatch.setattr("widemargin._cli.hardware._CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        refusal = run(f"fit birds -o model.wm --scheduler {address}", 1).err
    assert refusal.startswith(f"Error: --scheduler: no Dask scheduler answers at {address}")
    assert not Path("model.wm").exists()

"""The public data sets: who made them, where they are published, and how to fetch them."""

import argparse
import http.client
import os
import shutil
import sys
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

LIBSVM = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets"
UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
TIMEOUT_SECONDS = 30


class DataError(Exception):
    """A data set is missing, unreadable or could not be downloaded."""


@dataclass(frozen=True)
class Source:
    """A data set as published, and what turns it into the problem that its `.npz` holds."""

    credit: str
    directory: str
    files: tuple[str, ...]  # the training file, then the test file if we use one
    features: int  # a LIBSVM file does not reveal trailing columns of zeros
    prepare: Literal["standardise", "tf-idf"] | None = None
    training_rows: int | None = None  # join the two files and cut them here instead


_BINARY, _MULTICLASS = f"{LIBSVM}/binary", f"{LIBSVM}/multiclass"

SOURCES = {
    "a9a": Source(
        "R. Kohavi and B. Becker (UCI Adult); binarised by J. Platt",
        _BINARY,
        ("a9a", "a9a.t"),
        123,
    ),
    "abalone": Source(
        "W. Nash et al. and S. Waugh (UCI)",
        f"{LIBSVM}/regression",
        ("abalone",),
        8,
    ),
    "adult": Source(
        "R. Kohavi and B. Becker (UCI)",
        f"{UCI}/adult",
        ("adult.data", "adult.test"),
        14,
    ),
    "cadata": Source(
        "R. K. Pace and R. Barry (StatLib)",
        f"{LIBSVM}/regression",
        ("cadata",),
        8,
    ),
    "codrna": Source(
        "A. Uzilov, J. Keegan and D. Mathews",
        _BINARY,
        ("cod-rna",),
        8,
        prepare="standardise",
    ),
    "covtype": Source(
        "J. A. Blackard, D. Dean and C. Anderson (UCI); "
        "copyright Jock A. Blackard and Colorado State University",
        _MULTICLASS,
        ("covtype.bz2",),
        54,
    ),
    "dna": Source(
        "G. Towell, M. Noordewier and J. Shavlik (Statlog, UCI)",
        _MULTICLASS,
        ("dna.scale", "dna.scale.t"),
        180,
    ),
    "heart": Source(
        "Statlog (UCI); scaled by C.-C. Chang and C.-J. Lin",
        _BINARY,
        ("heart_scale", "heart_scale"),
        13,
    ),
    "ijcnn1": Source(
        "D. Prokhorov (IJCNN 2001); features by C.-C. Chang and C.-J. Lin",
        _BINARY,
        ("ijcnn1.bz2", "ijcnn1.t.bz2"),
        22,
    ),
    "letter": Source(
        "D. Slate (UCI)",
        _MULTICLASS,
        ("letter.scale", "letter.scale.t"),
        16,
        training_rows=16_000,
    ),
    "magic": Source(
        "R. K. Bock and P. Savicky (UCI)",
        f"{UCI}/magic",
        ("magic04.data",),
        10,
    ),
    "mnist": Source(
        "Y. LeCun, C. Cortes and C. Burges",
        _MULTICLASS,
        ("mnist.bz2", "mnist.t.bz2"),
        784,
    ),
    "news20": Source(
        "K. Lang; prepared by J. Rennie",
        _MULTICLASS,
        ("news20.bz2",),
        62_061,
        prepare="tf-idf",
    ),
    "pendigits": Source(
        "E. Alpaydin and F. Alimoglu (UCI)",
        _MULTICLASS,
        ("pendigits", "pendigits.t"),
        16,
    ),
    "protein_casp": Source(
        "P. S. Rana (UCI)",
        f"{UCI}/00265",
        ("CASP.csv",),
        9,
    ),
    "satimage": Source(
        "A. Srinivasan (Statlog, UCI)",
        _MULTICLASS,
        ("satimage.scale", "satimage.scale.t"),
        36,
    ),
    "shuttle": Source(
        "J. Catlett and NASA (Statlog, UCI)",
        _MULTICLASS,
        ("shuttle.scale", "shuttle.scale.t"),
        9,
    ),
    "spambase": Source(
        "M. Hopkins, E. Reeber, G. Forman and J. Suermondt (UCI)",
        f"{UCI}/spambase",
        ("spambase.data",),
        57,
    ),
    "svmguide1": Source(
        "J. Conrad (Uppsala); C.-W. Hsu, C.-C. Chang and C.-J. Lin",
        _BINARY,
        ("svmguide1", "svmguide1.t"),
        4,
    ),
    "svmguide3": Source(
        "an unnamed LIBSVM user; C.-W. Hsu, C.-C. Chang and C.-J. Lin",
        _BINARY,
        ("svmguide3", "svmguide3.t"),
        22,
    ),
    "usps": Source(
        "J. Hull; Y. LeCun et al.",
        _MULTICLASS,
        ("usps.bz2", "usps.t.bz2"),
        256,
    ),
    "w8a": Source(
        "J. Platt",
        _BINARY,
        ("w8a",),
        300,
    ),
}


@dataclass(frozen=True)
class Folder:
    """The user's data folder, and whether missing files may be downloaded into it."""

    path: Path
    download: bool = False
    mirror: str | None = None

    @staticmethod
    def add_options(parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--data", type=Path, required=True, metavar="FOLDER", help="where the data sets are"
        )
        parser.add_argument(
            "--download", action="store_true", help="fetch missing data sets into the folder"
        )
        parser.add_argument(
            "--mirror", metavar="URL", help="with --download, fetch URL/FILE instead"
        )

    def locate(self, name: str) -> list[Path]:
        """Return the data set's `.npz` if it is here, or else its published files."""
        archive = self.path / f"{name}.npz"
        if archive.is_file():
            return [archive]
        return [self._published(name, file) for file in SOURCES[name].files]

    def _published(self, name: str, file: str) -> Path:
        for path in self._candidates(file):
            if path.is_file():
                return path
        url = f"{(self.mirror or SOURCES[name].directory).rstrip('/')}/{file}"
        if not self.download:
            raise DataError(
                f"{self.path} has neither {name}.npz nor {file}. Add --download to fetch {url}"
            )
        print(f"Downloading {url} (credit: {SOURCES[name].credit})", file=sys.stderr)
        _fetch(url, self.path / file)
        return self.path / file

    def _candidates(self, file: str) -> Iterator[Path]:
        # People unpack or recompress what they download.
        plain = file.removesuffix(".bz2")
        for directory in (self.path, self.path / "text"):
            for suffix in ("", ".bz2", ".gz"):
                yield directory / f"{plain}{suffix}"


def _fetch(url: str, target: Path) -> None:
    """Download `url`, so that `target` is afterwards either complete or absent."""
    partial = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with (
            urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response,
            partial.open("wb") as out,
        ):
            shutil.copyfileobj(response, out)
            # urllib takes a dropped connection for the end of the file.
            promised = int(response.headers.get("Content-Length", out.tell()))
            if out.tell() != promised:
                raise OSError(f"received {out.tell()} of {promised} bytes")
        partial.replace(target)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DataError(
            f"could not download {url} ({error}). "
            f"Check the connection, or get the file another way and save it as {target}"
        ) from error
    finally:
        if partial.exists():
            partial.unlink()

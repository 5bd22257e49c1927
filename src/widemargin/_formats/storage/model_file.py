"""`save` and `load`: the envelope around an encoded model.

    magic (8 bytes) | format (uint32) | header size (uint64) | JSON header | arrays | SHA-256

If the header gives an `unpacked` size, the arrays are one zlib stream.

Every later format keeps the magic, the format number and the closing checksum where they are, so
that any release can tell a newer file from a damaged one.
"""

import hashlib
import io
import json
import os
import struct
from pathlib import Path
from typing import Any, BinaryIO

from sklearn.exceptions import NotFittedError

from widemargin import __version__
from widemargin._estimators.stored import StoredEstimator
from widemargin._formats.storage import limits, packing
from widemargin._formats.storage.codec import STORED_CLASSES, Decoder, Encoder, is_stored_class
from widemargin._model.state import FORMAT_VERSION, require_known_format
from widemargin._support.atomic import atomic_output
from widemargin._support.errors import NetworkError

# As in PNG, the first and last bytes do not survive a transfer that treats the file as text.
MAGIC = b"\x89WMSVM\r\n"
_PREFIX = struct.Struct("<8sIQ")
_CHECKSUM_SIZE = hashlib.sha256().digest_size
_BYTES_AT_A_TIME = 2**20


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, which `load` reads.

    The file holds plain data and no pickle. It is written atomically: if saving fails, a file
    that was already at `path` is left as it was. A kernel model's file contains its support
    vectors, which are rows of the training data.

    Parameters
    ----------
    model : estimator
        A fitted widemargin estimator, or a `TableModel` around one.
    path : str or path-like
        The file to write. The usual suffix is ``.wm``.

    Raises
    ------
    TypeError
        If `model` is of any other class, subclasses included.
    ValueError
        If `model` is not fitted, or holds something that is not plain data.
    OSError
        If the file cannot be written.

    See Also
    --------
    load : Read the file.
    widemargin.io.to_onnx : Export a model for use without Python.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> from widemargin import SVC, load, save
    >>> model = SVC(C=10).fit([[0.0], [1.0]], ["low", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, Path(folder, "model.wm"))
    ...     loaded = load(Path(folder, "model.wm"))
    >>> loaded
    SVC(C=10)
    """
    kind = type(model)
    if not is_stored_class(kind):
        raise TypeError(
            f"cannot save a {kind.__module__}.{kind.__qualname__}: save(model, path) takes "
            f"widemargin's {', '.join(STORED_CLASSES)}. Use pickle for subclasses and other models."
        )
    if not model.__sklearn_is_fitted__():
        raise NotFittedError(f"cannot save this {kind.__name__}: it is not fitted. Call fit first.")

    encoder = Encoder()
    content = {"widemargin": __version__, "model": encoder.encode(model, "the model")}
    payload = encoder.payload
    if (stream := packing.packed(payload)) is not None:
        content["unpacked"], payload = sum(map(len, payload)), stream
    header = json.dumps(content, allow_nan=False, separators=(",", ":")).encode()
    try:
        limits.require_modest_header(header)
    except ValueError as error:
        raise ValueError(f"cannot save the model: {error}. Use pickle for this model.") from None
    start = _PREFIX.pack(MAGIC, FORMAT_VERSION, len(header)) + header
    checksum = hashlib.sha256()
    with atomic_output(Path(path)) as file:
        for part in (memoryview(start), *payload):
            checksum.update(part)
            file.write(part)
        file.write(checksum.digest())


def load(path: str | os.PathLike[str], *, network: Any = None) -> Any:
    """Read a model that `save` or ``widemargin fit`` wrote. No code in the file is ever run.

    Parameters
    ----------
    path : str or path-like
        The model file.
    network : torch.nn.Module, default=None
        For a `DeepKernelSVC` that was given a network: a module of the same architecture. The
        stored weights go into a copy of it.

    Returns
    -------
    model : estimator
        The fitted model, with the parameters, attributes and predictions that it was saved with.

    Raises
    ------
    ValueError
        If the file is not a model file, is damaged or too large, or is in a newer format.
        Also if `network` is missing, needless, or unlike the one that was saved.
    OSError
        If the file cannot be read.

    See Also
    --------
    save : Write the file.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> from widemargin import SVC, load, save
    >>> model = SVC(C=10).fit([[0.0], [1.0]], ["low", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, Path(folder, "model.wm"))
    ...     loaded = load(Path(folder, "model.wm"))
    >>> loaded.predict([[0.9]]).tolist()
    ['high']
    """
    try:
        return _decode(*_read_verified(Path(path)), network)
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from error.__cause__


def _read_verified(path: Path) -> tuple[bytes, memoryview]:
    """Return the header and the arrays' bytes."""
    with path.open("rb") as source:
        prefix = source.read(_PREFIX.size)
        if not MAGIC.startswith(prefix[: len(MAGIC)]):
            raise ValueError("not a widemargin model file, or one whose first bytes are damaged")
        _, version, header_size = _PREFIX.unpack(prefix.ljust(_PREFIX.size, b"\0"))
        if version <= FORMAT_VERSION and header_size > limits.MOST_HEADER_BYTES:
            raise ValueError(
                f"the model file is damaged or too large: its header is said to have "
                f"{header_size:,} bytes, and the limit is {limits.MOST_HEADER_BYTES:,}"
            )
        file = source if source.seekable() else _spooled(prefix, source)
        size = file.seek(0, os.SEEK_END)
        limits.require_room_for(size)
        if size < _PREFIX.size + _CHECKSUM_SIZE:
            raise ValueError(f"the model file is damaged: it is only {size} bytes long")
        _require_checksum(file, size - _CHECKSUM_SIZE)

        require_known_format(version)
        payload_size = size - _PREFIX.size - header_size - _CHECKSUM_SIZE
        if version < 1 or payload_size < 0:
            raise ValueError("the model file is malformed: impossible format number or header size")
        file.seek(_PREFIX.size)
        return file.read(header_size), memoryview(file.read(payload_size))


def _spooled(start: bytes, pipe: BinaryIO) -> BinaryIO:
    copy = io.BytesIO()
    copy.write(start)
    while part := pipe.read(_BYTES_AT_A_TIME):
        limits.require_room_for(copy.tell() + len(part))
        copy.write(part)
    return copy


def _require_checksum(file: BinaryIO, size: int) -> None:
    """A part at a time, so that a large damaged file takes no memory."""
    file.seek(0)
    checksum = hashlib.sha256()
    for start in range(0, size, _BYTES_AT_A_TIME):
        checksum.update(file.read(min(size - start, _BYTES_AT_A_TIME)))
    if checksum.digest() != file.read(_CHECKSUM_SIZE):
        raise ValueError("the model file is damaged or cut short: its checksum does not match")


def _decode(header: bytes, payload: memoryview, network: Any) -> StoredEstimator:
    try:
        limits.require_modest_header(header)
        content = json.loads(header.decode())
        if "unpacked" in content:
            payload = packing.unpacked(payload, content["unpacked"])
        decoder = Decoder(payload, network)
        model = decoder.decode(content["model"])
        if not (isinstance(model, StoredEstimator) and model.__sklearn_is_fitted__()):
            raise ValueError("it holds no fitted model")
        if len(decoder.unread):
            raise ValueError("it has bytes that belong to no array")
    except NetworkError:
        raise
    except Decoder.ERRORS as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"the model file is malformed: {reason}") from error
    if network is not None and not decoder.has_used_network:
        raise NetworkError(f"this {type(model).__name__} takes no network: call load(path)")
    return model

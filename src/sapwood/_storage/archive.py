"""The model file: an uncompressed zip of `model.json` and `arrays.bin`.

Nothing is compressed, so saving and loading run at the speed of the disk, and the arrays of a file
never take more memory than the file takes space. They share one member, as opening a member costs
more than reading most arrays.
"""

import hashlib
import json
import math
import operator
import os
from pathlib import Path
from typing import Any, BinaryIO, Literal
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from sapwood import __version__
from sapwood._core.arrays import Array
from sapwood._storage.atomic import replacing
from sapwood._storage.state import put_together, take_apart

FORMAT_VERSION = 1
MOST_JSON_BYTES = 2**27
_DOCUMENT, _ARRAYS = "model.json", "arrays.bin"
_ALIGNMENT = 16
# A zip begins with its first member's 30-byte header and name.
_NAME_OFFSET = 30
_CHUNK_BYTES = 2**18


class ModelFileError(ValueError):
    """A file is not a model that this version of sapwood can load."""


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to one file of JSON and arrays.

    A file that is already at `path` stays whole until the new one is complete. A parameter that
    is code (a scorer, a splitter or a distribution) is left out: the loaded model predicts as
    before, and needs that parameter again only to be refitted. Code that prediction needs is
    refused, but for NumPy's logarithms, exponentials and their kin.

    Parameters
    ----------
    model : estimator or TableModel
        One of sapwood's estimators or searches, a model from `sapwood.compare`, or a pipeline of
        these and scikit-learn's scalers, encoders, `SimpleImputer`, `PolynomialFeatures`,
        `FunctionTransformer`, `ColumnTransformer` and `TransformedTargetRegressor`.
    path : str or path-like
        Where to write. The usual suffix is `.sapwood`.

    Raises
    ------
    TypeError
        If the model is, or holds, an object that a model file cannot. Nothing is written.
    """
    with replacing(path) as file:
        write_model(model, file)


def write_model(model: Any, file: BinaryIO) -> None:
    document, arrays = take_apart(model)
    contents = {
        "format_version": FORMAT_VERSION,
        "sapwood_version": __version__,
        "model": document,
        "arrays": [[dtype_to_descr(each.dtype), each.shape, _order(each)] for each in arrays],
    }
    text = json.dumps(contents, allow_nan=False, separators=(",", ":"))
    if len(text) > MOST_JSON_BYTES:
        raise ValueError(f"Cannot save a model with over {MOST_JSON_BYTES >> 20} MiB of text.")
    with ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal models make equal files.
        archive.writestr(ZipInfo(_DOCUMENT), text)
        with archive.open(ZipInfo(_ARRAYS), "w", force_zip64=True) as member:
            for array in arrays:
                member.write(array.ravel(_order(array)).view(np.uint8).data)
                member.write(bytes(-array.nbytes % _ALIGNMENT))
        archive.comment = _seal(archive)


def _order(array: Array) -> Literal["C", "F"]:
    return "F" if array.flags.fnc else "C"


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `sapwood.save` or `sapwood compare` wrote. No code from the file runs.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    estimator or TableModel
        The model as it was saved.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged or altered, or has a newer format.
    """
    with Path(path).open("rb") as file:
        start = file.read(_NAME_OFFSET + len(_DOCUMENT))
        if not (start.startswith(b"PK") and start.endswith(_DOCUMENT.encode())):
            raise ModelFileError(f"{path} is not a sapwood model file.")
        try:
            return _read(file, path)
        except (ModelFileError, ImportError, MemoryError):
            raise
        except Exception as error:  # zipfile, json and NumPy each fail in many ways
            reason = str(error)[:200].rstrip(".") or "it ends early"
            raise ModelFileError(f"{path} is damaged or was altered: {reason}.") from error


def _read(file: BinaryIO, path: str | os.PathLike[str]) -> Any:
    with ZipFile(file) as archive:
        first = (members := archive.infolist())[0]
        if first.file_size > MOST_JSON_BYTES:
            raise ValueError(f"it holds over {MOST_JSON_BYTES >> 20} MiB of text")
        with archive.open(_stored(first)) as member:
            contents = json.load(member)
        if contents["format_version"] > FORMAT_VERSION:
            raise ModelFileError(
                f"{path} has format {contents['format_version']}, and this sapwood "
                f"({__version__}) reads up to format {FORMAT_VERSION}. Upgrade sapwood."
            )
        if sum(info.file_size for info in members) > os.fstat(file.fileno()).st_size:
            raise ValueError("its parts claim to be larger than the whole file")
        if archive.comment != _seal(archive):
            raise ValueError("its checksum does not match")
        data = _read_bytes(archive, _stored(archive.getinfo(_ARRAYS)))
    return put_together(contents["model"], _cut_into_arrays(data, contents["arrays"]))


def _stored(info: ZipInfo) -> ZipInfo:
    if info.compress_type != ZIP_STORED or info.compress_size != info.file_size:
        raise ValueError("it has compressed parts")
    return info


def _seal(archive: ZipFile) -> bytes:
    """A checksum of the members' checksums, which a zip tool would mend after an edit."""
    listing = "".join(f"{info.filename} {info.CRC}\n" for info in archive.infolist())
    return hashlib.sha256(listing.encode()).hexdigest().encode()


def _read_bytes(archive: ZipFile, info: ZipInfo) -> Array:
    """In chunks, so that a large model is not held twice."""
    data = np.empty(info.file_size, np.uint8)
    with archive.open(info) as member:
        for start in range(0, len(data), _CHUNK_BYTES):
            data[start : start + _CHUNK_BYTES] = np.frombuffer(member.read(_CHUNK_BYTES), np.uint8)
    return data


def _cut_into_arrays(data: Array, layouts: list[Any]) -> list[Array]:
    arrays: list[Array] = []
    start = 0
    for description, shape, order in layouts:
        dtype = descr_to_dtype(description)
        end = start + math.prod(map(operator.index, shape)) * dtype.itemsize
        if dtype.hasobject or not dtype.itemsize or not start <= end <= len(data):
            raise ValueError(f"array {len(arrays)} is not as it is described")
        array = data[start:end].view(dtype).reshape(shape, order=order)
        arrays.append(array if dtype.isnative else array.astype(dtype.newbyteorder("=")))
        start = end + -end % _ALIGNMENT
    return arrays

"""The model file: an uncompressed zip of `model.json` and the arrays `0.npy`, `1.npy`, ...

Nothing is compressed, so saving and loading run at the speed of the disk, and the arrays of a file
never take more memory than the file takes space.
"""

import hashlib
import json
import math
import os
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np

from sapwood import __version__
from sapwood._core.arrays import Array
from sapwood._storage.atomic import replacing
from sapwood._storage.state import put_together, take_apart

FORMAT_VERSION = 1
MOST_JSON_BYTES = 2**27
_DOCUMENT = "model.json"
_NPY_VERSION = (2, 0)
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
    header = {"format_version": FORMAT_VERSION, "sapwood_version": __version__}
    text = json.dumps({**header, "model": document}, allow_nan=False, separators=(",", ":"))
    if len(text) > MOST_JSON_BYTES:
        raise ValueError(f"Cannot save a model with over {MOST_JSON_BYTES >> 20} MiB of text.")
    with ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal models make equal files.
        archive.writestr(ZipInfo(_DOCUMENT), text)
        for index, array in enumerate(arrays):
            with archive.open(ZipInfo(f"{index}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, _NPY_VERSION, allow_pickle=False)
        archive.comment = _seal(archive)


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
        first, *rest = members = archive.infolist()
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
        arrays = [_read_array(archive, _stored(info)) for info in rest]
    return put_together(contents["model"], arrays)


def _stored(info: ZipInfo) -> ZipInfo:
    if info.compress_type != ZIP_STORED or info.compress_size != info.file_size:
        raise ValueError("it has compressed parts")
    return info


def _seal(archive: ZipFile) -> bytes:
    """A checksum of the members' checksums, which a zip tool would mend after an edit."""
    listing = "".join(f"{info.filename} {info.CRC}\n" for info in archive.infolist())
    return hashlib.sha256(listing.encode()).hexdigest().encode()


def _read_array(archive: ZipFile, info: ZipInfo) -> Array:
    with archive.open(info) as member:
        if np.lib.format.read_magic(member) != _NPY_VERSION:
            raise ValueError(f"{info.filename} is not an array of ours")
        shape, is_fortran, dtype = np.lib.format.read_array_header_2_0(member)
        size = info.file_size - member.tell()
        if dtype.hasobject or not dtype.itemsize or math.prod(shape) * dtype.itemsize != size:
            raise ValueError(f"the header of {info.filename} does not describe its contents")
        # NumPy's reader would parse the header again, which is most of the time for a small array.
        data = np.empty(size, np.uint8)
        for start in range(0, size, _CHUNK_BYTES):
            data[start : start + _CHUNK_BYTES] = np.frombuffer(member.read(_CHUNK_BYTES), np.uint8)
    array = np.ndarray(shape, dtype, data, order="F" if is_fortran else "C")
    return array if dtype.isnative else array.astype(dtype.newbyteorder("="))

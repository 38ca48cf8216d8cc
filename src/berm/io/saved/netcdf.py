"""A tree for ArviZ and a document for berm, as the bytes of one NetCDF file."""

import hashlib
import io
import json
from typing import Any

import h5py
import numpy as np
import xarray as xr

from berm.arrays import Array
from berm.errors import listed, warn
from berm.io.saved.values import Encoder, decode

_GROUP = "berm"


def to_bytes(document: dict[str, Any], tree: xr.DataTree | None, attrs: dict[str, Any]) -> bytes:
    """Built in memory, since HDF5 does not recover from a full disk."""
    groups = {} if tree is None else {f"/{name}": _storable(node.to_dataset()) for name, node in tree.children.items()}
    packer = _Packer(groups)
    encoder = Encoder(packer.put)
    text = json.dumps(encoder(document), allow_nan=False)
    if encoder.kept_as_text:
        warn(f"Values of the type {listed(sorted(encoder.kept_as_text))} are saved as their text.")
    own = {name: np.concatenate(parts) for name, parts in packer.parts.items()}
    own["document"] = np.frombuffer(text.encode("ascii"), np.uint8)
    groups[f"/{_GROUP}"] = xr.Dataset({name: (f"{name}_index", values) for name, values in own.items()})
    packed = {name: {"zlib": True, "complevel": 1} for name, values in own.items() if values.size > 1000}
    buffer = io.BytesIO()
    whole = xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})
    whole.to_netcdf(buffer, engine="h5netcdf", encoding={f"/{_GROUP}": packed})
    return buffer.getvalue()  # getbuffer() crashes Python 3.12.1 when a traceback holds it until garbage collection


def from_bytes(content: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    """The file's attributes, and the document."""
    with h5py.File(io.BytesIO(content), "r") as file:
        get = _Unpacker(file).get
        text = file[f"/{_GROUP}/document"][()].tobytes()
        return dict(file.attrs), json.loads(text, object_hook=lambda fields: decode(fields, get))


def _storable(dataset: xr.Dataset) -> xr.Dataset:
    """NetCDF's text is UTF-8 without NULs. The document keeps the labels as they were."""

    def plain(text: object) -> str:
        return str(text).encode(errors="backslashreplace").decode().replace("\0", r"\x00")

    texts = [name for name, labels in dataset.coords.items() if labels.dtype.kind in "OU"]
    dataset = dataset.assign_coords({name: list(map(plain, dataset[name].values)) for name in texts})
    return dataset.rename({name: plain(name) for name in dataset.variables if plain(name) != name})


def _digest(array: Array) -> tuple[Any, ...]:
    return array.dtype, array.shape, hashlib.sha256(np.ascontiguousarray(array).ravel().data).digest()


class _Packer:
    """Lays arrays end to end in one variable for each type, unless ArviZ's groups hold the same numbers already."""

    def __init__(self, groups: dict[str, xr.Dataset]) -> None:
        self.parts: dict[str, list[Array]] = {}
        self.sizes: dict[str, int] = {}
        self.known = {
            _digest(variable.values): {"variable": f"{path}/{name}", "start": 0}
            for path, group in groups.items()
            for name, variable in group.data_vars.items()
            if variable.dtype == np.float64
        }

    def put(self, array: Array) -> dict[str, Any]:
        if (digest := _digest(array)) not in self.known:
            name = {"bool": "uint8", "float16": "float32"}.get(array.dtype.name, array.dtype.name)
            start = self.sizes.get(name, 0)
            self.known[digest] = {"variable": f"/{_GROUP}/{name}", "start": start}
            self.parts.setdefault(name, []).append(array.astype(name, copy=False).ravel())
            self.sizes[name] = start + array.size
        # The order of the axes in memory decides the order of sums, and so their last digits.
        order = np.argsort([-abs(stride) for stride in array.strides], kind="stable").tolist()
        return self.known[digest] | {"dtype": array.dtype.name, "shape": list(array.shape), "order": order}


class _Unpacker:
    def __init__(self, file: h5py.File) -> None:
        self.file = file
        self.packed: dict[str, Array] = {
            name: values[()] for name, values in file[_GROUP].items() if not values.is_scale
        }

    def get(self, place: dict[str, Any]) -> Array:
        group, _, name = place["variable"].rpartition("/")
        values = self.packed[name] if group == f"/{_GROUP}" else self.file[place["variable"]][()].ravel()
        start, shape, order = place["start"], place["shape"], place["order"]
        array = values[start : start + int(np.prod(shape))].reshape(shape)
        return array.transpose(order).astype(place["dtype"], order="C").transpose(np.argsort(order).tolist())

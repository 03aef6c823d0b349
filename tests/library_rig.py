"""Calls the maths libraries' C functions from Python."""

import ctypes

import numpy as np

import anyhip as hip
from anyhip.capi import library
from anyhip.libraries.element_types import CODES
from anyhip.libraries.generator.table import read

TYPES = {"S": "f4", "D": "f8", "C": "c8", "Z": "c16"}


class Refused(Exception):
    """Its argument is the status."""


class Host:
    """An array in the host's memory."""

    def __init__(self, values, dtype):
        self.array = np.array(values, dtype, ndmin=1)


class Library:
    """Functions go by their names without the prefix, and take the handle first unless `bare`.

    A NumPy array is uploaded by columns and updated afterwards. A list of them becomes an array
    of pointers. Enums go by their common names.
    """

    def __init__(self, family, vendor, create="Create", destroy="Destroy"):
        self.table, self.vendor, self._destroy = read(family, vendor), vendor, destroy
        self.functions = {each.key: each for each in self.table.functions.values()}
        self.functions |= self.table.functions
        self.library = ctypes.CDLL(library.path())
        self.handle = create and self.new(create)

    def close(self):
        self(self._destroy)

    def new(self, key, *arguments):
        handle = Host(0, "u8")
        self.bare(key, handle, *arguments)
        return int(handle.array[0])

    def __call__(self, key, *arguments):
        self.bare(key, self.handle, *arguments)

    def bare(self, key, *arguments):
        function, uploads = self.functions[key], []
        pairs = zip(function.parameters, arguments, strict=True)
        words = [self._word(parameter, value, uploads) for parameter, value in pairs]
        status = getattr(self.library, function.symbol)(*words)
        if uploads:
            hip.synchronize()
        for array, copy in uploads:
            found = copy.numpy()[: array.nbytes].view(array.dtype)
            array[...] = found.reshape(array.shape, order="F")
        if status:
            names = {
                value: name for name, value in self.table.enums[self.table.status_type].items()
            }
            raise Refused(names[status].removeprefix("STATUS_"))

    def _word(self, parameter, value, uploads):
        if parameter.is_real:
            return (ctypes.c_double if parameter.type == "double" else ctypes.c_float)(value)
        if isinstance(value, list):
            value = np.array([upload(each, uploads) for each in value], "u8")
        if isinstance(value, np.ndarray):
            value = upload(value, uploads)
        elif isinstance(value, Host):
            value = value.array.ctypes.data
        elif isinstance(value, hip.Array):
            value = value.address
        elif isinstance(value, np.dtype):
            value = CODES[value]
        elif isinstance(value, str):
            members = self.table.enums.get(parameter.type)
            value = ord(value) if members is None else members[value]
        return ctypes.c_uint64(int(value or 0))


def upload(array, uploads):
    data = np.frombuffer(array.tobytes("F") or b"\0", "u1")
    uploads.append((array, hip.array(data)))
    return uploads[-1][1].address


def random_array(random, dtype, *shape):
    values = random.uniform(-1, 1, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * random.uniform(-1, 1, shape)
    return values.astype(dtype)


def padded(matrix, extra=2):
    """The matrix above some rows of NaN, as a leading dimension leaves them."""
    return np.vstack([matrix, np.full((extra, matrix.shape[1]), np.nan, matrix.dtype)])


def applied(operation, matrix):
    return {"OP_N": matrix, "OP_T": matrix.T, "OP_C": matrix.conj().T}[operation]


def assert_close(found, expected, factor=1):
    """Within some roundings of `found`'s type, relative to the largest value."""
    epsilon = {"bfloat16": 2**-7, "int32": 0}.get(found.dtype.name)
    epsilon = 30 * float(np.finfo(found.dtype).eps) if epsilon is None else epsilon
    epsilon = min(epsilon, 2**-7) * factor
    scale = max(1, np.nanmax(abs(np.asarray(expected, "c16")), initial=0))
    np.testing.assert_allclose(
        found.astype("c16" if found.dtype.kind == "c" else "f8"), expected, 0, epsilon * scale
    )

"""Sparse and dense matrices in a device's memory, with their descriptors."""

import numpy as np
from library_rig import Host, random_array
from scipy import sparse

import anyhip as hip

BASES = "INDEX_BASE_ZERO", "INDEX_BASE_ONE"


def on_device(values, dtype=None):
    """No array is empty, so none is null."""
    values = np.asarray(values, dtype)
    return hip.array(values if values.size else np.zeros(1, values.dtype))


def random_sparse(random, dtype, rows, columns, density=0.3):
    dense = random_array(random, dtype, rows, columns)
    dense[random.random((rows, columns)) > density] = 0
    return dense


class Sparse:
    def __init__(self, library, dense, format="Csr", base=0, index="i4"):
        self.library, self.shape, self.format, self.base = library, dense.shape, format, base
        kind = {"Csr": sparse.csr_array, "Csc": sparse.csc_array}.get(format, sparse.coo_array)
        matrix = kind(dense.astype("f4") if dense.dtype.itemsize < 4 else dense)
        arrays = matrix.coords if "Coo" in format else (matrix.indptr, matrix.indices)
        if format == "CooAoS":
            arrays = [np.stack(arrays, 1)]
        self.nnz, self.data = matrix.nnz, on_device(matrix.data, dense.dtype)
        self.places = [on_device(each + base, index) for each in arrays]
        types = [f"INDEX_{8 * int(index[1])}I"] * (1 if "Coo" in format else 2)
        given = *dense.shape, self.nnz, *self.places, self.data, *types, BASES[base], dense.dtype
        self.address = library.new(f"Create{format}", *given)
        self.description = library.new("CreateMatDescr")
        library.bare("SetMatIndexBase", self.description, BASES[base])
        self.spelled = self.description, self.data, *self.places  # For the older calls.

    def __int__(self):
        return self.address

    def make_room(self):
        """For as many entries as the descriptor now has."""
        nnz = Host(0, "i8")
        self.library.bare("SpMatGetSize", self, Host(0, "i8"), Host(0, "i8"), nnz)
        self.nnz = int(nnz.array[0])
        self.data = on_device(np.zeros(self.nnz), self.data.dtype)
        for index in range(self.format != "Coo", 2):
            self.places[index] = on_device(np.zeros(self.nnz), self.places[index].dtype)
        self.library.bare(f"{self.format}SetPointers", self, *self.places, self.data)

    def numpy(self):
        hip.synchronize()
        first, second = (each.numpy() - self.base for each in self.places)
        data, second = self.data.numpy()[: self.nnz], second[: self.nnz]
        if self.format == "Coo":
            return sparse.coo_array((data, (first[: self.nnz], second)), self.shape).toarray()
        kind = sparse.csr_array if self.format == "Csr" else sparse.csc_array
        return kind((data, second, first), self.shape).toarray()


class Dense:
    """A matrix has NaNs between its lines."""

    def __init__(self, library, values, order="ORDER_COL"):
        self._turn = np.transpose if order == "ORDER_COL" else np.asarray
        if values.ndim == 1:
            self.data, self._length = hip.array(values), len(values)
            self.address = library.new("CreateDnVec", len(values), self.data, values.dtype)
            return
        lines = self._turn(values)
        self._length = lines.shape[1]
        self.data = hip.array(np.hstack([lines, np.full((len(lines), 2), np.nan, values.dtype)]))
        given = *values.shape, self._length + 2, self.data, values.dtype, order
        self.address = library.new("CreateDnMat", *given)

    def __int__(self):
        return self.address

    def numpy(self):
        hip.synchronize()
        return self._turn(self.data.numpy()[..., : self._length])


def buffer_for(library, key, *arguments):
    size = Host(0, "u8")
    library(key, *arguments, size)
    library.buffers.append(hip.empty(int(size.array[0]) + 1, "u1"))
    return library.buffers[-1]


def buffered(library, key, *arguments):
    library(key, *arguments, buffer_for(library, f"{key}_bufferSize", *arguments))

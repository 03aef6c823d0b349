import zlib

import numpy as np
import pytest
from library_rig import Library


@pytest.fixture(params=["cuda", "hip"])
def vendor(request, device):
    return request.param


@pytest.fixture
def open_library(vendor):
    opened = []

    def open_library(family, *calls):
        opened.append(Library(family, vendor, *calls))
        return opened[-1]

    yield open_library
    for each in opened:
        each.close()


@pytest.fixture
def blas(open_library):
    return open_library("blas")


@pytest.fixture
def random(request):
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))

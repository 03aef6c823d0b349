"""BLAS beside NumPy, over seeded random shapes."""

import itertools

import numpy as np
import pytest
from library_rig import TYPES, Host, Library, Refused, applied, assert_close, padded, random_array

import anyhip as hip
from anyhip.libraries.element_types import BFLOAT16

each_type = pytest.mark.parametrize("letter", TYPES)
OPERATIONS = "OP_N", "OP_T", "OP_C"
FILLS = {"FILL_MODE_LOWER": np.tril, "FILL_MODE_UPPER": np.triu}


def real_of(dtype):
    return np.empty(0, dtype).real.dtype


def spread(vector, step):
    """The memory of a vector with this increment, and the vector as a view of it."""
    memory = np.zeros(len(vector) * abs(step), vector.dtype)
    view = memory[:: abs(step)][:: np.sign(step)]
    view[...] = vector
    return memory, view


def unapplied(operation, matrix):
    return applied(operation, matrix).copy()


@each_type
@pytest.mark.parametrize("suffix", ["", "_64"])
def test_vectors(blas, random, letter, suffix):
    dtype, n = TYPES[letter], int(random.integers(2, 200))
    x, y = random_array(random, dtype, 2, n)
    (xs, _), (ys, y_view), alpha = spread(x, 2), spread(y, -3), Host(x[0], dtype)
    low, prefix = letter.lower(), {"C": "Sc", "Z": "Dz"}.get(letter, letter)
    sizes = abs(x.real) + abs(x.imag)
    for key, expected in (f"I{low}amax", sizes.argmax()), (f"I{low}amin", sizes.argmin()):
        index = Host(0, "i8" if suffix else "i4")
        blas(key + suffix, n, xs, 2, index)
        assert index.array[0] == expected + 1
    for key, expected in ("asum", sizes.sum()), ("nrm2", np.linalg.norm(x)):
        blas(prefix + key + suffix, n, xs, 2, result := Host(0, real_of(dtype)))
        assert_close(result.array, [expected])
    dots = {"dot": x @ y} if letter in "SD" else {"dotu": x @ y, "dotc": x.conj() @ y}
    for key, expected in dots.items():
        blas(letter + key + suffix, n, xs, 2, ys, -3, result := Host(0, dtype))
        assert_close(result.array, [expected])
    blas(f"{letter}axpy{suffix}", n, alpha, xs, 2, ys, -3)
    assert_close(y_view, x[0] * x + y)
    blas(f"{letter}copy{suffix}", n, xs, 2, ys, -3)
    blas(f"{letter}scal{suffix}", n, alpha, xs, 2)
    blas(f"{letter}swap{suffix}", n, xs, 2, ys, -3)
    assert_close(y_view, x[0] * x)
    assert (xs[::2] == x).all()
    rotated = x.copy(), y.copy()
    blas(f"{letter}rot{suffix}", n, rotated[0], 1, rotated[1], 1, Host(0.6, real_of(dtype)), alpha)
    assert_close(np.array(rotated), [0.6 * x + x[0] * y, 0.6 * y - x[0].conj() * x])


def test_rotations_are_made_and_applied(blas):
    a, b, c, s = (Host(value, "f8") for value in (3, 4, 0, 0))
    blas("Drotg", a, b, c, s)
    assert_close(np.concatenate([a.array, c.array, s.array]), [5, 0.6, 0.8])
    parameters, x, y = Host([0] * 5, "f8"), np.array([3.0]), np.array([4.0])
    blas("Drotmg", Host(1, "f8"), Host(1, "f8"), Host(3, "f8"), Host(4, "f8"), parameters)
    blas("Drotm", 1, x, 1, y, 1, parameters)
    assert abs(y[0]) < 1e-12 < abs(x[0])


def test_empty_vectors_give_zero(blas):
    x, result = np.ones(4, "f4"), Host(7, "f4")
    blas("Sasum", 4, x, 0, result)
    blas("Isamax", -1, x, 1, index := Host(7, "i4"))
    blas("Sscal", 0, Host(2, "f4"), None, 1)
    assert (result.array[0], index.array[0]) == (0, 0)


def test_vectors_of_halves(blas, random):
    half, single = np.dtype("f2"), np.dtype("f4")
    x, y = random_array(random, half, 2, 50)
    blas("DotEx", 50, x, half, 1, y, half, 1, result := Host(0, half), half, single)
    assert_close(result.array, [x.astype("f8") @ y])
    expected = 2 * (y + 0.5 * x.astype("f8"))
    blas("AxpyEx", 50, Host(0.5, single), single, x, half, 1, y, half, 1, single)
    blas("ScalEx", 50, Host(2, single), single, y, half, 1, single)
    assert_close(y, expected)


def test_scalars_and_results_in_device_memory(blas):
    blas("SetPointerMode", "POINTER_MODE_DEVICE")
    blas("GetPointerMode", mode := Host(0, "i4"))
    x, alpha, result = np.arange(4, dtype="f4"), np.array([3], "f4"), np.zeros(1, "f4")
    blas("Sscal", 4, alpha, x, 1)
    blas("Sdot", 4, x, 1, x, 1, result)
    assert (mode.array[0], result[0]) == (1, 9 * 14)
    with pytest.raises(Refused, match="INVALID_VALUE"):
        blas("Sscal", 4, Host(2, "f4"), x, 1)


def banded(matrix, below, above):
    band = np.zeros((below + above + 1, matrix.shape[1]), matrix.dtype)
    for row, column in np.ndindex(matrix.shape):
        if -above <= row - column <= below:
            band[above + row - column, column] = matrix[row, column]
    return band


def packed(matrix, fill):
    return matrix.T[FILLS[fill](np.ones(matrix.shape, bool)).T]


@each_type
@pytest.mark.parametrize("operation", OPERATIONS)
def test_general_matrices_with_vectors(blas, random, letter, operation):
    dtype, (m, n) = TYPES[letter], random.integers(3, 30, 2)
    a = np.triu(np.tril(random_array(random, dtype, m, n), 2), -1)
    x = random_array(random, dtype, applied(operation, a).shape[1])
    for key, sizes, stored in ("gemv", (), padded(a)), ("gbmv", (1, 2), banded(a, 1, 2)):
        y = np.full(len(applied(operation, a)), np.nan, dtype)  # A beta of 0 ignores it.
        factors = Host(2, dtype), stored, len(stored), spread(x, -2)[0], -2, Host(0, dtype)
        blas(letter + key, operation, m, n, *sizes, *factors, y, 1)
        assert_close(y, 2 * applied(operation, a) @ x)
    u, v = random_array(random, dtype, m), random_array(random, dtype, n)
    expected = a + 2 * np.outer(u, v.conj())
    blas(letter + ("ger" if letter in "SD" else "gerc"), m, n, Host(2, dtype), u, 1, v, 1, a, m)
    assert_close(a, expected)


@each_type
@pytest.mark.parametrize("fill", FILLS)
def test_symmetric_and_triangular_matrices_with_vectors(blas, random, letter, fill):
    dtype, n = TYPES[letter], int(random.integers(4, 20))
    a = np.triu(np.tril(random_array(random, dtype, n, n), 2), -2)
    a = a + a.conj().T + 9 * np.eye(n, dtype=dtype)
    half, (x, y) = FILLS[fill](a), random_array(random, dtype, 2, n)
    band = banded(half, *((2, 0) if fill == "FILL_MODE_LOWER" else (0, 2)))
    forms = {"r": (n, half, n), "b": (n, 2, band, 3), "p": (n, packed(half, fill))}
    one, first = Host(1, dtype), "s" if letter in "SD" else "h"
    full = "sy" if letter in "SD" else "he"
    for key, sizes, stored in [
        (full + "mv", (n,), (half, n)),
        (first + "bmv", (n, 2), (band, 3)),
        (first + "pmv", (n,), forms["p"][1:]),
    ]:
        blas(letter + key, fill, *sizes, one, *stored, x, 1, one, found := y.copy(), 1)
        assert_close(found, a @ x + y)
    for form, stored in forms.items():
        blas(f"{letter}t{form}mv", fill, "OP_C", "DIAG_NON_UNIT", *stored, found := x.copy(), 1)
        assert_close(found, half.conj().T @ x)
        blas(f"{letter}t{form}sv", fill, "OP_C", "DIAG_NON_UNIT", *stored, found, 1)
        assert_close(found, x)
    once, twice = np.outer(x, x.conj()), np.outer(x, y.conj()) + np.outer(y, x.conj())
    for suffix, inputs, added in [
        ("r", (Host(1, real_of(dtype)), x, 1), once),
        ("r2", (one, x, 1, y, 1), twice),
    ]:
        blas(letter + full + suffix, fill, n, *inputs, found := half.copy(), n)
        assert_close(found, FILLS[fill](a + added))
        blas(f"{letter}{first}p{suffix}", fill, n, *inputs, found := packed(half, fill))
        assert_close(found, packed(a + added, fill))
    blas(f"{letter}syr2", fill, n, one, x, 1, y, 1, found := half.copy(), n)
    assert_close(found, FILLS[fill](a + np.outer(x, y) + np.outer(y, x)))
    if blas.vendor == "cuda":
        blas(f"{letter}trttp", fill, n, a, n, found := np.zeros_like(packed(a, fill)))
        blas(f"{letter}tpttr", fill, n, found, back := np.zeros_like(a), n)
        assert (found == packed(a, fill)).all() and (back == half).all()


@each_type
def test_products(blas, random, letter):
    dtype = TYPES[letter]
    for transa, transb in itertools.product(OPERATIONS, repeat=2):
        m, n, k = random.integers(1, 40, 3)
        a, b, c = (random_array(random, dtype, *shape) for shape in ((m, k), (k, n), (m, n)))
        left, right = padded(unapplied(transa, a)), padded(unapplied(transb, b))
        operands = Host(a[0, 0], dtype), left, len(left), right, len(right), Host(-1, dtype)
        blas(f"{letter}gemm", transa, transb, m, n, k, *operands, found := padded(c), m + 2)
        assert_close(found, padded(a[0, 0] * a @ b - c))


@pytest.mark.parametrize("letter", "SZH")
def test_batches_of_products(blas, random, letter):
    dtype, (m, n, k), count = TYPES.get(letter, "f2"), random.integers(1, 20, 3), 3
    a, b = random_array(random, dtype, m, k, count), random_array(random, dtype, k, n)
    expected = np.einsum("ikb,kj->ijb", a.astype("c16" if letter == "Z" else "f8"), b)
    start, zero = ("OP_N", "OP_N", m, n, k, Host(1, dtype)), Host(0, dtype)
    c = np.full((m, n, count), np.nan, dtype)
    blas(f"{letter}gemmStridedBatched", *start, a, m, m * k, b, k, 0, zero, c, m, m * n, count)
    assert_close(c, expected)
    c[...] = np.nan
    members, results = [a[..., at] for at in range(count)], [c[..., at] for at in range(count)]
    blas(f"{letter}gemmBatched", *start, members, m, [b] * count, k, zero, results, m, count)
    assert_close(c, expected)


@pytest.mark.parametrize(
    ("factors", "result", "compute", "scale"),
    [
        ("f2", "f2", "16F", "f2"),
        ("f2", "f2", "32F", "f4"),
        ("f2", "f4", "32F", "f4"),
        (BFLOAT16, BFLOAT16, "32F", "f4"),
        (BFLOAT16, "f4", "32F", "f4"),
        ("i1", "i4", "32I", "i4"),
        ("i1", "f4", "32F", "f4"),
        ("f8", "f8", "64F", "f8"),
        ("c8", "c8", "32F", "c8"),
    ],
)
def test_products_of_any_types(blas, random, factors, result, compute, scale):
    m, n, k = 4 * random.integers(1, 6, 3)
    size = 127 if factors == "i1" else 1
    a, b = ((size * random_array(random, "f8", k, each)).astype(factors) for each in (m, n))
    c = random.integers(-9, 9, (m, n)).astype(result)
    expected = 2 * a.astype("c16").real.T @ b.astype("c16").real + 3 * c.astype("c16").real
    inputs = Host(2, scale), a, a.dtype, k, b, b.dtype, k, Host(3, scale)
    blas(
        "GemmEx",
        "OP_T",
        "OP_N",
        m,
        n,
        k,
        *inputs,
        c,
        c.dtype,
        m,
        f"COMPUTE_{compute}",
        "GEMM_DEFAULT",
    )
    assert_close(c, expected)


@each_type
@pytest.mark.parametrize("fill", FILLS)
def test_symmetric_and_triangular_products(blas, random, letter, fill):
    dtype, (n, k) = TYPES[letter], random.integers(2, 20, 2)
    a, b = random_array(random, dtype, 2, n, k)
    s = random_array(random, dtype, n, n)
    s = s + s.conj().T + 2 * n.item() * np.eye(n, dtype=dtype)
    keep, two, real_two = FILLS[fill], Host(2, dtype), Host(2, real_of(dtype))
    kind = "sy" if letter in "SD" else "he"
    blas(f"{letter}{kind}mm", "SIDE_LEFT", fill, n, k, two, keep(s), n, a, n, two, c := b.copy(), n)
    assert_close(c, 2 * s @ a + 2 * b)
    for key, inputs, added in [
        ("rk", (real_two, a, n), a @ a.conj().T),
        ("r2k", (two, a, n, b, n), a @ b.conj().T + b @ a.conj().T),
        ("rkx", (two, a, n, 3 * a, n), 3 * a @ a.conj().T),
    ]:
        blas(letter + kind + key, fill, "OP_N", n, k, *inputs, real_two, c := keep(s), n)
        assert_close(c, keep(2 * added + 2 * s))
    modes, wide = ("SIDE_RIGHT", fill, "OP_T", "DIAG_NON_UNIT", k, n), a.T.copy()
    blas(f"{letter}trmm", *modes, two, s, n, wide, k, c := np.zeros_like(wide), k)
    assert_close(c, 2 * wide @ keep(s).T)
    blas(f"{letter}trsmBatched", *modes, two, [s, s], n, both := [c.copy(), 2 * c], k, 2)
    blas(f"{letter}trsm", *modes, two, s, n, c, k)
    assert_close(np.array([c, *both]), [4 * wide, 4 * wide, 8 * wide])


@each_type
def test_sums_and_scalings(blas, random, letter):
    dtype, (m, n) = TYPES[letter], random.integers(2, 20, 2)
    a, b, x = (random_array(random, dtype, *shape) for shape in ((n, m), (m, n), (n,)))
    start = "OP_C", "OP_N", m, n, Host(2, dtype), a, n
    blas(f"{letter}geam", *start, Host(3, dtype), b, m, c := np.zeros_like(b), m)
    assert_close(c, 2 * a.conj().T + 3 * b)
    blas(f"{letter}geam", *start, Host(0, dtype), None, m, c, m)
    assert_close(c, 2 * a.conj().T)
    blas(f"{letter}dgmm", "SIDE_RIGHT", m, n, b, m, x, 1, c, m)
    assert_close(c, b * x)


@each_type
@pytest.mark.parametrize("pivoting", [True, False])
def test_batches_are_factored_solved_and_inverted(blas, random, letter, pivoting):
    dtype, n = TYPES[letter], int(random.integers(2, 12))
    a = random_array(random, dtype, n, n) + 2 * n * np.eye(n, dtype=dtype)[:: -1 if pivoting else 1]
    factors, info = [a.copy(), np.zeros_like(a)], np.full(2, -1, "i4")
    pivots = np.zeros((n, 2), "i4") if pivoting else None
    blas(f"{letter}getrfBatched", n, factors, n, pivots, info, 2)
    assert info[0] == 0 < info[1]
    assert not pivoting or pivots[0, 0] == n
    b = random_array(random, dtype, n, 3)
    x, inverse = b.copy(), np.zeros_like(a)
    blas(f"{letter}getrsBatched", "OP_T", n, 3, factors[:1], n, pivots, [x], n, Host(9, "i4"), 1)
    blas(f"{letter}getriBatched", n, factors[:1], n, pivots, [inverse], n, info, 1)
    assert_close(x, np.linalg.solve(a.T, b))
    assert_close(inverse, np.linalg.inv(a))


@each_type
def test_least_squares(blas, random, letter):
    dtype = TYPES[letter]
    a, b = random_array(random, dtype, 9, 3), random_array(random, dtype, 9, 2)
    x, r, info = b.copy(), a.copy(), np.ones(1, "i4")
    blas(f"{letter}gelsBatched", "OP_N", 9, 3, 2, [a.copy()], 9, [x], 9, Host(1, "i4"), info, 1)
    assert_close(x[:3], np.linalg.lstsq(a, b, rcond=None)[0])
    blas(f"{letter}geqrfBatched", 9, 3, [r], 9, [np.zeros(3, dtype)], Host(1, "i4"), 1)
    assert_close(abs(np.triu(r[:3])), abs(np.linalg.qr(a, "r")))
    assert info[0] == 0


def test_transfers(blas):
    host, a = Host(range(12), "f4"), np.zeros((4, 3), "f4")
    blas.bare("SetMatrix", 2, 3, 4, host, 3, a, 4)
    assert a[:2].T.tolist() == [[0, 1], [3, 4], [6, 7]] and not a[2:].any()
    blas.bare("GetVector", 3, 4, a, 4, host, 1)
    assert host.array[:4].tolist() == [0, 3, 6, 3]


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"m": -1}, "INVALID_VALUE"),
        ({"lda": 3}, "INVALID_VALUE"),
        ({"transa": 77}, "INVALID_(VALUE|ENUM)"),
        ({"n": 500}, "INVALID_VALUE"),  # It overruns.
        ({"A": Host(range(16), "f4")}, "INVALID_VALUE"),
        ({"alpha": None}, "INVALID_VALUE"),
        ({"handle": 0}, "NOT_INITIALIZED"),
        ({"handle": 12345}, "NOT_INITIALIZED"),
    ],
)
def test_a_bad_argument_changes_nothing(blas, change, status):
    a, c, one = np.ones((4, 4), "f4"), np.zeros((4, 4), "f4"), Host(1, "f4")
    names = [each.name for each in blas.functions["Sgemm"].parameters]
    values = blas.handle, "OP_N", "OP_N", 4, 4, 4, one, a, 4, a, 4, one, c, 4
    with pytest.raises(Refused, match=status):
        blas.bare("Sgemm", *(dict(zip(names, values, strict=True)) | change).values())
    assert not c.any()


def test_types_that_do_not_go_together_are_refused(blas):
    a, c, one = np.ones((4, 4), "f4"), np.zeros((4, 4), "f2"), Host(1, "f4")
    operands = one, a, a.dtype, 4, a, a.dtype, 4, one, c, c.dtype, 4
    with pytest.raises(Refused, match="NOT_SUPPORTED"):
        blas("GemmEx", "OP_N", "OP_N", 4, 4, 4, *operands, "COMPUTE_32F", "GEMM_DEFAULT")


def test_a_long_dot_product_keeps_its_digits(blas):
    x, result = np.full(1 << 20, 0.24993896, "f4"), Host(0, "f4")
    blas("Sdot", len(x), x, 1, x, 1, result)
    assert result.array[0] == pytest.approx(len(x) * float(x[0]) ** 2, 1e-5)


@pytest.mark.parametrize("letter", "SDCZ")
def test_cublasxt_takes_any_memory(device, random, letter):
    xt, dtype = Library("blas", "cuda", "XtCreate", "XtDestroy"), TYPES[letter]
    xt("XtDeviceSelect", 1, Host(device.ordinal, "i4"))
    xt("XtSetBlockDim", 64)
    a, b, c = (random_array(random, dtype, *shape) for shape in [(90, 70), (70, 80), (90, 80)])
    left, result, one = Host(a.T.copy(), dtype), Host(c.T.copy(), dtype), Host(1, dtype)
    right = hip.array(b.T.copy())
    xt(f"Xt{letter}gemm", "OP_N", "OP_N", 90, 80, 70, one, left, 90, right, 70, one, result, 90)
    assert_close(result.array.T, a @ b + c)
    square = Host(np.zeros((90, 90)), dtype)
    xt(f"Xt{letter}syrk", "FILL_MODE_LOWER", "OP_N", 90, 70, one, left, 90, one, square, 90)
    assert_close(square.array.T, np.tril(a @ a.T))
    for overrun, missing in (2**24, left), (70, None):
        with pytest.raises(Refused, match="INVALID_VALUE"):
            operands = missing, 90, right, overrun, one, result, 90
            xt(f"Xt{letter}gemm", "OP_N", "OP_N", 90, 80, 70, one, *operands)
    xt.close()


@each_type
@pytest.mark.parametrize("alpha", [0, -0.0])
def test_an_alpha_of_0_on_the_host_ignores_the_factors(blas, letter, alpha):
    dtype = TYPES[letter]
    nans, c = np.full((5, 5), np.nan, dtype), np.ones((5, 5), dtype)
    alpha, beta = Host(alpha, dtype), Host(2, dtype)
    blas(f"{letter}gemm", "OP_N", "OP_N", 5, 5, 5, alpha, nans, 5, nans, 5, beta, c, 5)
    assert (c == 2).all()

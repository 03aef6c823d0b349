"""The dense solvers of the three libraries, beside NumPy."""

import numpy as np
import pytest
import scipy.linalg
from library_rig import TYPES, Host, Library, Refused, assert_close, padded, random_array

each_type = pytest.mark.parametrize("letter", TYPES)
COMPLEX_NAMES = {"orgqr": "ungqr", "ormqr": "unmqr", "syevd": "heevd", "sygvd": "hegvd"}
COMPLEX_NAMES |= {"syevj": "heevj", "syevjBatched": "heevjBatched", "syev_batched": "heev_batched"}
LOWER, VECTORS = "FILL_MODE_LOWER", "EIG_MODE_VECTOR"


class Solver:
    """Calls by parameters' names. It adds workspaces and leading dimensions, and gives `info`."""

    def __init__(self, prefix):
        self.prefix, self.is_roc = prefix, prefix == "rocsolver_"
        if self.is_roc:
            self.owner = Library("rocblas", "hip", "create_handle", "destroy_handle")
            self.library = Library("rocsolver", "hip", create=None)
        else:
            self.owner = self.library = Library("solver", "cuda" if "cu" in prefix else "hip")

    def __call__(self, letter, name, **values):
        name = COMPLEX_NAMES.get(name, name) if letter in "CZ" else name
        name = self.prefix + (letter.lower() if self.is_roc else letter) + name
        values["handle"], values["info"] = (
            self.owner.handle,
            np.zeros(values.get("batchCount", 1), "i4"),
        )
        for each in "A", "B", "C", "U", "V", "VT":
            if each in values:
                matrix = values[each][0] if isinstance(values[each], list) else values[each]
                values.setdefault(f"ld{each.lower()}", len(matrix))
        sizes = {"lwork": Host(0, "i4"), "device_size": Host(0, "u8"), "host_size": Host(0, "u8")}
        if f"{name}_bufferSize" in self.library.table.functions:
            self.call(f"{name}_bufferSize", values | sizes)
        values |= {each: size.array[0] for each, size in sizes.items()}
        values["work"] = np.zeros(16 * int(values["lwork"]) + int(values["device_size"]), "u1")
        values["host_work"] = Host(np.zeros(values["host_size"]), "u1")
        self.call(name, {"rwork": np.zeros(500), "E": np.zeros(500), "mode": 201} | values)
        return values["info"].tolist()

    def call(self, name, values):
        parameters = self.library.table.functions[name].parameters
        self.library.bare(name, *[values[each.name] for each in parameters])


@pytest.fixture(params=["cusolverDn", "hipsolverDn", "hipsolver", "rocsolver_"])
def solver(request, device):
    solver = Solver(request.param)
    yield solver
    solver.owner.close()


def only_with(*prefixes):
    return pytest.mark.parametrize("solver", prefixes, indirect=True)


def real(dtype, *shape):
    return np.zeros(shape, dtype).real.copy()


def positive(random, dtype, n):
    a = random_array(random, dtype, n, n)
    return a @ a.conj().T + n * np.eye(n, dtype=dtype)


@each_type
def test_lu(solver, random, letter):
    dtype, n = TYPES[letter], int(random.integers(3, 30))
    a, b = positive(random, dtype, n)[::-1], random_array(random, dtype, n, 2)
    factors, pivots, x = padded(a), np.zeros(n, "i4"), b.copy()
    assert solver(letter, "getrf", m=n, n=n, A=factors, ipiv=pivots) == [0]
    assert (pivots == scipy.linalg.lu_factor(a)[1] + 1).all()
    solver(letter, "getrs", trans="OP_C", n=n, nrhs=2, A=factors, ipiv=pivots, B=x)
    assert_close(x, np.linalg.solve(a.conj().T, b))
    singular = np.diag([1, 1, 0]).astype(dtype)
    assert solver(letter, "getrf", m=3, n=3, A=singular, ipiv=pivots) == [3]


@each_type
def test_cholesky(solver, random, letter):
    dtype, n = TYPES[letter], int(random.integers(3, 30))
    a, b = positive(random, dtype, n), random_array(random, dtype, n, 1)
    factor, x, shape = np.tril(a), b.copy(), {"uplo": LOWER, "n": n, "nrhs": 1}
    assert solver(letter, "potrf", A=factor, **shape) == [0]
    assert_close(np.tril(factor), np.linalg.cholesky(a))
    solver(letter, "potrs", A=factor, B=x, **shape)
    assert_close(x, np.linalg.solve(a, b))
    solver(letter, "potri", A=factor, **shape)
    assert_close(np.tril(factor), np.tril(np.linalg.inv(a)))
    suffix, factors, x = "_batched" if solver.is_roc else "Batched", [a.copy(), -a], b.copy()
    assert solver(letter, "potrf" + suffix, A=factors, batchCount=2, **shape) == [0, 1]
    solver(letter, "potrs" + suffix, A=factors[:1], B=[x], batchCount=1, **shape)
    assert_close(x, np.linalg.solve(a, b))


@each_type
def test_qr(solver, random, letter):
    dtype, (n, m) = TYPES[letter], np.sort(random.integers(2, 30, 2))
    a = random_array(random, dtype, m, n)
    factors, tau, shape = a.copy(), np.zeros(n, dtype), {"m": m, "n": n, "k": n}
    solver(letter, "geqrf", A=factors, tau=tau, **shape)
    r, product, adjoint = np.triu(factors), a.copy(), "OP_C" if letter in "CZ" else "OP_T"
    solver(letter, "ormqr", side="SIDE_LEFT", trans=adjoint, A=factors, tau=tau, C=product, **shape)
    assert_close(product, r)
    solver(letter, "orgqr", A=factors, tau=tau, **shape)
    assert_close(factors @ r[:n], a)


@each_type
def test_eigenvalues(solver, random, letter):
    dtype, n = TYPES[letter], int(random.integers(2, 30))
    a = positive(random, dtype, n)
    vectors, values = np.tril(a), real(dtype, n)
    assert solver(letter, "syevd", jobz=VECTORS, uplo=LOWER, n=n, A=vectors, W=values) == [0]
    assert_close(values, np.linalg.eigvalsh(a))
    assert_close(vectors * values @ vectors.conj().T, a)


@each_type
@pytest.mark.parametrize("job", "AS")
def test_singular_values(solver, random, letter, job):
    dtype, (n, m) = TYPES[letter], np.sort(random.integers(2, 30, 2))
    a, values = random_array(random, dtype, m, n), real(dtype, n)
    u, vt = np.zeros((m, m if job == "A" else n), dtype), np.zeros((n, n), dtype)
    assert solver(
        letter, "gesvd", jobu=job, jobvt=job, m=m, n=n, A=a.copy(), S=values, U=u, VT=vt
    ) == [0]
    assert_close(values, scipy.linalg.svdvals(a))
    assert_close(u[:, :n] * values @ vt, a, 3)
    assert_close(u.conj().T @ u, np.eye(u.shape[1]))
    diagonals = {"D": real(dtype, n), "E": real(dtype, n - 1)}
    factors = {"tauq": np.zeros(n, dtype), "taup": np.zeros(n, dtype)}
    solver(letter, "gebrd", m=m, n=n, A=a, **diagonals, **factors)
    assert_close(values, scipy.linalg.svdvals(np.diag(diagonals["D"]) + np.diag(diagonals["E"], 1)))


@only_with("cusolverDn", "hipsolver")
@each_type
def test_jacobi_and_generalised_forms(solver, random, letter):
    dtype, library = TYPES[letter], solver.library
    a, b = positive(random, dtype, 5), positive(random, dtype, 5)
    shape, values = {"jobz": VECTORS, "uplo": LOWER, "n": 5}, real(dtype, 5, 2)
    solver(letter, "sygvd", itype="EIG_TYPE_1", A=a.copy(), B=b.copy(), W=values, **shape)
    assert_close(values[:, 0], scipy.linalg.eigvalsh(a, b))
    params = library.new("CreateSyevjInfo")
    library.bare("XsyevjSetMaxSweeps", params, 50)
    solver(
        letter, "syevjBatched", A=np.dstack([a, b]), W=values, params=params, batchCount=2, **shape
    )
    assert_close(values.T, np.linalg.eigvalsh([a, b]))
    wide, u, v, values = a[:3], np.zeros((3, 3), dtype), np.zeros((5, 3), dtype), real(dtype, 3)
    shape |= {"params": library.new("CreateGesvdjInfo"), "econ": 1, "m": 3}
    solver(letter, "gesvdj", A=wide.copy(), S=values, U=u, V=v, **shape)
    assert_close(u * values @ v.conj().T, wide, 3)


@only_with("cusolverDn")
def test_the_forms_of_any_type(solver, random):
    a, b, pivots = positive(random, "f8", 6), random_array(random, "f8", 6, 1), np.zeros(6, "i8")
    types = dict.fromkeys(["Atype", "Btype", "Wtype", "compute"], a.dtype)
    shape, factors, x = {"m": 6, "n": 6, "nrhs": 1, **types}, a.copy(), b.copy()
    solver("X", "getrf", params=solver.library.new("CreateParams"), A=factors, ipiv=pivots, **shape)
    solver("X", "getrs", params=None, trans="OP_N", A=factors, ipiv=pivots, B=x, **shape)
    assert_close(x, np.linalg.solve(a, b))
    solver(
        "X", "syevd", params=None, jobz="EIG_MODE_NOVECTOR", uplo=LOWER, A=a.copy(), W=x, **shape
    )
    assert_close(x[:, 0], np.linalg.eigvalsh(a))


@only_with("rocsolver_")
@each_type
def test_the_batches_of_rocsolver(solver, device, random, letter):
    dtype = TYPES[letter]
    a, values = [positive(random, dtype, 4) for _ in range(2)], real(dtype, 5, 2)
    batch = {"m": 4, "n": 4, "batchCount": 2, "strideW": 5, "strideE": 4, "strideS": 5, "stride": 4}
    eigen = {"jobz": VECTORS, "uplo": LOWER, "A": [each.copy() for each in a], "W": values}
    if device.properties.kind == "cuda":
        with pytest.raises(Refused, match="not_implemented"):
            solver(letter, "syev_batched", **eigen, **batch)
        return
    solver(letter, "syev_batched", **eigen, **batch)
    assert_close(values[:4].T, np.linalg.eigvalsh(a))
    vt, expected = np.zeros((4, 4, 2), dtype), np.array(a)
    sides = {"jobu": "O", "jobvt": "A", "U": vt[:1].copy(), "VT": vt, "strideU": 0, "strideVT": 16}
    solver(letter, "gesvd_batched", A=a, S=values, **sides, **batch)
    assert_close(np.array(a) * values[:4].T[:, None] @ vt.transpose(2, 0, 1), expected)


def test_a_bad_size_changes_nothing(solver):
    a = np.eye(3)
    for mistake in {"n": -1}, {"n": 3, "lda": 2}, {"n": 300, "lda": 300}:
        with pytest.raises(Refused, match=r"(?i)invalid"):
            solver("D", "potrf", uplo=LOWER, A=a, **mistake)
    assert (a == np.eye(3)).all()

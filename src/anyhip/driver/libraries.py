"""The libraries that programs link, and their vendors' names for each. This imports nothing of
anyhip's, so that the build can read it too."""

from typing import NamedTuple


class Library(NamedTuple):
    """The names are those of `-l`."""

    file: str  # In the package's capi/lib.
    hip_names: tuple[str, ...]
    cuda_names: tuple[str, ...]


# The maths libraries' entry points are in the runtime's library.
_HIP_MATHS = "hipblas hipblaslt rocblas hipfft hipsolver rocsolver hiprand rocrand hipsparse"
_CUDA_MATHS = "cublas cublasLt cufft cusolver curand cusparse"
RUNTIME = Library(
    "libamdhip64.so",
    ("amdhip64", "hiprtc", "roctx64", "rocprofiler-sdk-roctx", *_HIP_MATHS.split()),
    ("cudart", "cuda", "nvrtc", "nvToolsExt", *_CUDA_MATHS.split()),
)
LIBRARIES = (RUNTIME,)
HIP_HEADER_LIBRARIES = ("rocthrust", "hipcub")  # They need only a package for CMake.

# Every CUDA toolkit has these, so projects name their CMake targets unasked, and would not even
# configure without them. Each that no library above provides is an empty file in the root: only
# the programs that really use it fail to build.
_EXPECTED = (
    "cudadevrt culibos cufftw nvjpeg nvJitLink nppc"
    " nppial nppicc nppidei nppif nppig nppim nppist nppisu nppitc nvidia-ml"
)
_NOT_STATIC = ("cuda", "cudadevrt", "culibos", "nvToolsExt")  # These have no NAME_static.


def files_by_name() -> dict[str, str]:
    """The file that each name of `-l` stands for, or nothing for an empty library."""
    names = dict.fromkeys(_EXPECTED.split(), "")
    names |= {name: each.file for each in LIBRARIES for name in each.cuda_names}
    names |= {f"{name}_static": file for name, file in names.items() if name not in _NOT_STATIC}
    return names | {name: each.file for each in LIBRARIES for name in each.hip_names}

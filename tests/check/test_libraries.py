"""A built program that calls the maths libraries, plainly and under the checker."""

import os
import subprocess
import sys

import pytest

SOURCE = r"""#include <cublas_v2.h>
#include <cufft.h>
#include <cstdio>

__global__ void fill(float* x) { x[threadIdx.x] = 1; }

int main(int count, char**) {
  float *x, *square, **members, one = 1, zero = 0, sum = 0;
  cudaMalloc(&x, 64), cudaMalloc(&square, 64), cudaMalloc(&members, 16);
  float* both[] = {x, square};
  cudaMemcpy(members, both, 16, cudaMemcpyDefault);
  cudaDeviceSynchronize();
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cublasHandle_t blas;
  cufftHandle plan;
  cublasCreate(&blas), cublasSetStream(blas, stream);
  cufftPlan1d(&plan, 8, CUFFT_C2C, 1), cufftSetStream(plan, stream);
  fill<<<1, 16, 0, count > 1 ? 0 : stream>>>(x);
  cublasSgemmBatched(blas, CUBLAS_OP_N, CUBLAS_OP_N, 4, 4, 4, &one, members, 4, members, 4, &zero,
                     members + 1, 4, 1);
  cufftExecC2C(plan, (cufftComplex*)square, (cufftComplex*)square, CUFFT_FORWARD);
  cublasSasum(blas, 16, square, 1, &sum);
  std::printf("%g\n", sum);
  cufftDestroy(plan), cublasDestroy(blas), cudaStreamDestroy(stream);
  cudaFree(x), cudaFree(square), cudaFree(members);
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    (folder / "square.cu").write_text(SOURCE)
    command = [sys.executable, "-m", "anyhip", "nvcc", "-g", "square.cu", "-lcublas", "-lcufft"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "a.out"


def test_it_runs(program, devices_variable):
    variables = os.environ | {"ANYHIP_DEVICES": devices_variable}
    assert subprocess.check_output([program], env=variables, text=True) == "64\n"


def test_in_one_stream_it_has_no_finding(check, program):
    outcome = check(program)
    assert (outcome.output, outcome.text) == ("64\n", "")


def test_a_race_with_a_batchs_member_names_the_call_and_its_line(check, program):
    outcome = check(program, "on two streams")
    assert [error["kind"] for error in outcome.errors] == ["race"]
    assert "cublasSgemmBatched" in outcome.text and "square.cu:20" in outcome.text

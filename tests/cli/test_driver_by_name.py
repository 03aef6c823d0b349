"""Programs that open `libcuda.so.1` themselves."""

import shlex
import sys

import pytest

from anyhip.backend.cuda import probe
from anyhip.capi import library

# Its PTX is as the first compilers wrote it, with no size of addresses.
PROGRAM = r"""
#include <dlfcn.h>
#include <stdio.h>
#define CALL(name, ...) ((int (*)())dlsym(driver, #name))(__VA_ARGS__)
#define CHECK(name, ...) if (CALL(name, __VA_ARGS__)) return puts(#name), 1
const char *ptx = ".version 1.4\n.target sm_10, map_f64_to_f32\n.entry k(.param .u64 p) {\n"
  ".reg .u64 %a; .reg .u32 %v; ld.param.u64 %a, [p]; mov.u32 %v, 42; st.global.u32 [%a], %v; }";

int main(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context, *module, *kernel, *out, *found;
  void *arguments[] = {&out};
  int value;
  CHECK(cuInit, 0);
  CHECK(cuCtxCreate_v2, &context, 0, 0);
  CHECK(cuModuleLoadData, &module, ptx);
  CHECK(cuModuleGetFunction, &kernel, module, "k");
  CHECK(cuMemAlloc_v2, &out, 4L);
  CHECK(cuLaunchKernel_ptsz, kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
  CHECK(cuMemcpyDtoH_v2_ptds, &value, out, 4L);
  CHECK(cuGetProcAddress, "cuMemFree", &found, 11030, 0L, "no argument of this form");
  if (((int (*)())found)(out)) return 1;
  printf("%d %d\n", value, CALL(cuMemAlloc, &value, 4));
  CHECK(cuCtxDestroy, context);
}"""


@pytest.mark.skipif(probe.has_library(), reason="this machine has NVIDIA's driver")
def test_they_reach_anyhip_where_there_is_no_driver(shell):
    shell.write("open.c", PROGRAM)
    python = shlex.quote(sys.executable)
    steps = f"""
        eval "$({python} -m anyhip env)"; eval "$({python} -m anyhip env)"
        cc -std=c11 open.c -ldl -o open && ./open"""
    # With no choice of devices, anyhip looks for GPUs, and must not find itself.
    done = shell("sh", "-ec", steps, ANYHIP_DEVICES="")
    assert (done.stdout, done.stderr) == ("42 801\n", "")


def test_a_path_from_another_machine_hides_no_gpu(shell):
    count = "from anyhip.backend.cuda import probe; print(probe.gpu_count())"
    done = shell(sys.executable, "-c", count, LD_LIBRARY_PATH=library.DRIVER_FOLDER)
    assert int(done.stdout) == probe.gpu_count()

"""Modules, and what can be asked and set of kernels."""

from __future__ import annotations

from anyhip.base.errors import InvalidValueError
from anyhip.capi import cuda_abi as cu
from anyhip.capi.convert import cuda_kernels
from anyhip.capi.convert.cuda_kernels import kernel_of
from anyhip.capi.convert.jit_options import Logs
from anyhip.capi.handlers import modules as hip
from anyhip.capi.handlers.cuda.symbols import registered
from anyhip.runtime.current import enter
from anyhip.runtime.kernel import Kernel
from anyhip.runtime.module import Module


def cuModuleLoadDataEx(image: int, count: int, options: int, values: int) -> Module:
    with Logs(count, options, values):
        return hip.hipModuleLoadData(image)


def cuModuleGetLoadingMode() -> int:
    return cu.CU_MODULE_LAZY_LOADING


def cudaGetSymbolAddress(symbol: int) -> int:
    return hip.hipGetSymbolAddress(registered(symbol))


def cudaGetSymbolSize(symbol: int) -> int:
    return hip.hipGetSymbolSize(registered(symbol))


def cudaFuncGetAttributes(function: int) -> cu.cudaFuncAttributes:
    return cuda_kernels.attributes(kernel_of(function), enter().device)


def cuFuncGetAttribute(attribute: int, kernel: Kernel) -> int:
    return cuda_kernels.attribute(attribute, kernel, enter().device)


def cudaFuncSetAttribute(function: int, attribute: int, value: int) -> None:
    cuda_kernels.set_attribute(attribute, value, kernel_of(function), enter().device)


def cudaFuncGetName(function: int) -> str:
    return kernel_of(function).symbol


def cudaFuncGetParamInfo(function: int, index: int) -> tuple[int, int]:
    kernel = kernel_of(function)
    parameters = cuda_kernels.signature_of(kernel, enter().device).parameters
    if index >= len(parameters):
        raise InvalidValueError(f"{kernel.name} has only {len(parameters)} parameters")
    return parameters[index].offset, parameters[index].size


def cuFuncGetModule(kernel: Kernel) -> Module:
    return kernel.module


def cuFuncLoad(kernel: Kernel) -> None:
    kernel.function(enter().device)


def cuFuncIsLoaded(kernel: Kernel) -> int:
    cuFuncLoad(kernel)
    return cu.CU_FUNCTION_LOADING_STATE_LOADED

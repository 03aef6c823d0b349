"""A PyTorch operator with its own kernels, forward and backward, for CPU and GPU tensors.

The kernels take the tensors as they are, and run in order on PyTorch's current stream.
"""

import torch

import anyhip as hip

SOURCE = r"""
template <typename T> __global__ void swish(long n, T beta, const T* x, T* y) {
    long i = blockIdx.x * long(blockDim.x) + threadIdx.x;
    if (i < n) y[i] = x[i] / (1 + exp(-beta * x[i]));
}

template <typename T>
__global__ void swish_gradient(long n, T beta, const T* x, const T* upstream, T* gradient) {
    long i = blockIdx.x * long(blockDim.x) + threadIdx.x;
    if (i >= n) return;
    T gate = 1 / (1 + exp(-beta * x[i]));
    gradient[i] = upstream[i] * gate * (1 + beta * x[i] * (1 - gate));
}
"""
TYPES = {torch.float32: "float", torch.float64: "double"}
NAMES = [f"{name}<{each}>" for name in ("swish", "swish_gradient") for each in TYPES.values()]
MODULE = hip.compile(SOURCE, kernels=NAMES)


def map_elements(name, beta, *inputs):
    inputs = [each.contiguous() for each in inputs]
    output = torch.empty_like(inputs[0])
    if n := output.numel():
        kernel = MODULE.kernel(f"{name}<{TYPES[output.dtype]}>")
        with hip.Device.of(output):
            kernel[(n + 255) // 256, 256](n, beta, *inputs, output)
    return output


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(context, x, beta):
        context.save_for_backward(x)
        context.beta = beta
        return map_elements("swish", beta, x)

    @staticmethod
    def backward(context, upstream):
        return map_elements("swish_gradient", context.beta, *context.saved_tensors, upstream), None


def swish(x, beta=1.0):
    return Swish.apply(x, beta)


if __name__ == "__main__":
    x = torch.linspace(-2, 2, 5, device=hip.Device().kind, requires_grad=True)
    y = swish(x)
    y.sum().backward()
    print(f"swish     {y.detach()}\ngradient  {x.grad}")

// The kernel comes before the host's first use of the static variable.
static __constant__ int offset;

__global__ void child(int* out) { *out = offset; }

void set_offset(int value) { cudaMemcpyToSymbol(offset, &value, sizeof value); }

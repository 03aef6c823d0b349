// Relocatable, with cuda_child.cu: launches a kernel of that file from a kernel.
__global__ void child(int* out);
void set_offset(int value);

__global__ void parent(int* out) {
  child<<<1, 1>>>(out);
  cudaMemcpyAsync(out + 1, out, sizeof(int), cudaMemcpyDeviceToDevice);
}

int main() {
  int* out;
  cudaMallocManaged(&out, 2 * sizeof(int));
  set_offset(7);
  parent<<<1, 1>>>(out);
  return cudaDeviceSynchronize() || out[1] != 7;
}

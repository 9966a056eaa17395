namespace shapes {

template <class T>
__global__ void __launch_bounds__(64) reverse(T* values) {
  __shared__ T copy[64];
  copy[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = copy[blockDim.x - 1 - threadIdx.x];
}

template __global__ void reverse<float>(float*);

}  // namespace shapes

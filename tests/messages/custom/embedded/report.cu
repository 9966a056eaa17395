// Tells which of its artifacts runs.
extern "C" __global__ void report([[maybe_unused]] int* architecture) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  *architecture = -__CUDA_ARCH__ / 10;
#elif defined(__CUDA_ARCH__)
  *architecture = __CUDA_ARCH__ / 10;
#endif
}

// Uploads, computes and downloads on three streams, and prints the trace for Perfetto.
//
//   example-trace [cuda|mock] > trace.json

#include <iostream>
#include <string_view>
#include <vector>

#include <cuactor/cuactor.hpp>

using namespace cuactor;

int main(int argc, char** argv) try {
  const bool on_gpu = argc > 1 && std::string_view(argv[1]) == "cuda";
  Runtime runtime;
  const Device gpu = runtime
                         .open({.backend = on_gpu ? Backend::cuda : Backend::mock,
                                .observing = {.trace_length = 1000}})
                         .value();
  const Client uploads = gpu.client({.name = "uploads"}).value();
  const Client compute = gpu.client({.name = "compute"}).value();
  const Client downloads = gpu.client({.name = "downloads"}).value();

  const Dims shape{1, 4, 256, 256};
  const std::vector<float> image(4 * 256 * 256, 1.0F);
  const Tensor<float> x = uploads.uninitialized<float>(shape);
  const Tensor<float> w = compute.zeros<float>({4, 4, 1, 1});
  const Tensor<float> y = compute.uninitialized<float>(shape);
  const Tensor<float> z = compute.uninitialized<float>(shape);
  for (int batch = 0; batch < 3; ++batch) {
    uploads.send(CopyFromHost<float>{image, x});
    compute.send(ConvForward<float>{.x = x, .w = w, .y = y});
    compute.send(Add<float>{y, y, z});
    downloads.send(CopyToHost<float>{z});
  }
  gpu.synchronize().get().value();
  std::cout << trace_json(gpu).value();
} catch (const Exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}

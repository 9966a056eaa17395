// A service that outlives its worker process. It prints "6, device restarted, 6".

#include <csignal>
#include <iostream>
#include <vector>

#include <cuactor/cuactor.hpp>

using namespace cuactor;

namespace {

/// Tries once more if the device fails under the request.
Result<std::vector<float>> triple(const Client& client, const Tensor<float>& weights, float input) {
  for (int attempt = 0;; ++attempt) {
    const Tensor<float> x = client.upload<float>({1}, {input});
    client.send(Multiply<float>{x, weights, x});
    Result<std::vector<float>> answer = client.download(x).get();
    if (answer || attempt == 1) {
      return answer;
    }
  }
}

}  // namespace

int main() try {
  Runtime runtime;
  const Device gpu = runtime.open({.backend = Backend::mock, .isolated = true}).value();

  const std::vector<float> values{3};
  const Tensor<float> weights = gpu.upload<float>({1}, values);
  gpu.keep(weights).value();
  gpu.on_restart([=](const Stream& stream) -> Result<void> {
    stream.send(CopyFromHost<float>{values, weights}).get().value();
    std::cout << "device restarted, ";
    return {};
  });

  const Client client = gpu.client({.name = "search", .memory_limit = 1 << 20}).value();
  std::cout << triple(client, weights, 2).value()[0] << ", ";
  kill(gpu.health().worker_process, SIGKILL);  // On a GPU, a bad kernel does as much.
  const float again = triple(client, weights, 2).value()[0];
  std::cout << again << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

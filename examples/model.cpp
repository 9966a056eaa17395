// Runs a sentence-embedding model on one sentence, and prints the start of its first token's
// vector.
//
//   hf download Xenova/all-MiniLM-L6-v2 onnx/model.onnx --local-dir .
//   example-model onnx/model.onnx

#include <cstdint>
#include <iostream>
#include <vector>

#include <cuactor/cuactor.hpp>
#include <cuactor/models.hpp>

int main(int argc, char** argv) {
  using namespace cuactor;
  if (argc != 2) {
    std::cerr << "usage: example-model MINILM.onnx\n";
    return 2;
  }
  Runtime runtime;
  Device gpu = runtime.open({.backend = Backend::mock}).value();  // the default is Backend::cuda

  const Result<Model> model = Model::load(gpu, argv[1]).get();
  if (!model) {
    std::cerr << model.error().message << '\n';
    return 1;
  }
  for (const TensorInfo& input : model->inputs()) {
    std::cout << to_string(input) << '\n';
  }

  // "hello world", as BERT's tokenizer gives it. Any batch size and length will do.
  const HostArray ids({1, 4}, std::vector<std::int64_t>{101, 7592, 2088, 102});
  const HostArray mask({1, 4}, std::vector<std::int64_t>(4, 1));
  const HostArray types({1, 4}, std::vector<std::int64_t>(4, 0));
  const Result<ModelOutputs> outputs =
      model->run({{"input_ids", ids}, {"attention_mask", mask}, {"token_type_ids", types}}).get();
  if (!outputs) {
    std::cerr << outputs.error().message << '\n';
    return 1;
  }
  const std::vector<float> hidden = outputs.value()["last_hidden_state"].values<float>().value();
  std::cout << hidden.at(0) << ' ' << hidden.at(1) << ' ' << hidden.at(2) << '\n';
}

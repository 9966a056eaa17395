#include <vector>

#include <cuactor/cuactor.hpp>

#include "support/fixture.hpp"

namespace cuactor::test::computed_outputs_tests {
namespace {

TEST_CASE("compute allocates a request's output", "[device][compute]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> x = gpu.upload<float>({2, 2}, {1, -2, 3, 4});
  const Tensor<float> square = gpu.compute(Matmul<float>{.a = x, .b = x});
  const AnyTensor positive =
      gpu.compute(ActivationForward<Any>{.x = square, .activation = Activation::relu});
  const AnyTensor narrow = gpu.compute(Cast<Any, Any>{positive}, {.dtype = DType::i8});
  CHECK(narrow.ready().get().has_value());
  CHECK(read(gpu, narrow.as<std::int8_t>()) == std::vector<std::int8_t>{0, 0, 15, 10});

  // An output that is given is used.
  CHECK(read(gpu, gpu.compute(Add<float>{x, x, x})) == std::vector<float>{2, -4, 6, 8});
  CHECK(read(gpu, x) == std::vector<float>{2, -4, 6, 8});
}

TEST_CASE("compute lays an output out for the next layer", "[device][compute]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const ConvForward<float> conv{.x = gpu.zeros<float>({1, 4, 5, 5}, Format::channels_last),
                                .w = gpu.zeros<float>({8, 4, 3, 3})};
  CHECK(gpu.compute(conv).is_contiguous(Format::channels_last));
  CHECK(gpu.compute(conv, {.format = Format::row_major}).is_contiguous());
  CHECK(gpu.compute(Copy<float>{conv.x}).is_contiguous());

  const Tensor<float> q = filled<float>(gpu, {2, 3, 5, 8}, 2);
  const Tensor<float> y = gpu.compute(AttentionForward<float>{.q = q, .k = q, .v = q});
  CHECK(y.shape() == q.shape());
  CHECK(relative_error(converted<double>(read(gpu, y.permute({0, 2, 1, 3}).reshape({10, 24}))),
                       std::vector(240, 2.0)) < 1e-5);
}

TEST_CASE("A mistake in compute shows in every tensor that follows from it", "[device][compute]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> x = gpu.zeros<float>({2, 3});
  Tensor<float> y = gpu.compute(Matmul<float>{.a = x, .b = x});
  for (int layer = 0; layer < 20; ++layer) {
    y = gpu.compute(SoftmaxForward<float>{gpu.compute(Add<float>{y, x})});
  }
  CHECK(y.ready().get().error().message == "Matmul: a has 3 columns, but b has 2 rows");
  check_error(gpu.download(y).get(), ErrorCode::invalid_argument, "a has 3 columns");

  const Tensor<float> refused = gpu.compute(SoftmaxForward<float>{.x = x, .axis = 5});
  check_error(refused.ready().get(), ErrorCode::invalid_argument, "axis");
  CHECK(!gpu.download(refused).get().has_value());

  const auto mistaken = [&](const Recorder& to) { y = to.compute(Matmul<float>{.a = x, .b = x}); };
  check_error(gpu.record_graph(mistaken).get(), ErrorCode::invalid_argument, "a has 3 columns");
}

TEST_CASE("compute works in a recording", "[device][compute]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> x = filled<float>(gpu, {4}, 3);
  const auto body = [&](const Recorder& to) {
    to.send(Copy<float>{to.compute(Multiply<float>{x, x}), x});
  };
  const Graph graph = gpu.record_graph(body).get().value();
  gpu.send(graph);
  gpu.send(graph);
  CHECK(holds_only(gpu, x, 81.0F));
}

}  // namespace
}  // namespace cuactor::test::computed_outputs_tests

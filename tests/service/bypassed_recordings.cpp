// Requests that were meant for a recording, and reach a device by way of a service.

#include <vector>

#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/service/batcher.hpp>
#include <cuactor/service/copy_between.hpp>
#include <cuactor/service/dlpack.hpp>

#include "support/streams.hpp"

namespace cuactor::test::bypassed_recordings_tests {
namespace {

TEST_CASE_METHOD(TestDevice, "Copying or exporting a recording's own tensor fails the recording",
                 "[graphs][in-process]") {
  const Device other = runtime.open({.backend = Backend::mock}).value();
  const auto there = other.zeros<float>({2});
  const auto fails = [&](const char* text, const auto& mistake) {
    const auto graph = gpu.record_graph([&](const Recorder& r) {
      check_error(mistake(r.zeros<float>({2})).get(), ErrorCode::invalid_argument, "Recorder");
    });
    check_error(graph.get(), ErrorCode::invalid_argument, text);
  };
  fails("copy_between: destination exists only",
        [&](const auto& y) { return copy_between(other, there, gpu, y); });
  fails("copy_between: source exists only",
        [&](const auto& y) { return copy_between(gpu, y, other, there); });
  fails("to_dlpack: the tensor exists only", [&](const auto& y) { return to_dlpack(gpu, y); });
}

TEST_CASE_METHOD(TestDevice, "A model that sends to the device by mistake makes no batcher",
                 "[device][batcher]") {
  const auto start = [&](const Batcher<float>::Model& model) {
    return Batcher<float>::start(gpu, {.input_shape = {2}, .max_batch = 2}, model);
  };
  const auto twice = [](const Sender& stream, const Tensor<float>& x, Tensor<float> y) {
    stream.send(Add<float>{x, x, y});
    return y;
  };
  check_error(start([&](const Recorder& to, const Tensor<float>& x) {
                return twice(gpu, x, to.uninitialized<float>(x.shape()));
              }),
              ErrorCode::invalid_argument, "Add: y exists only in this recording");
  check_error(start([&](const Recorder& /*to*/, const Tensor<float>& x) {
                return twice(gpu, x, gpu.uninitialized<float>(x.shape()));
              }),
              ErrorCode::invalid_argument, "send them to the Recorder");
  check_error(
      start([&](const Recorder& /*to*/, const Tensor<float>& x) { return twice(gpu, x, x); }),
      ErrorCode::invalid_argument, "send them to the Recorder");

  const auto warmed_up = start(
      [&](const Recorder& to, const Tensor<float>& x) { return twice(to, twice(gpu, x, x), x); });
  CHECK(warmed_up.value().send(std::vector{1.0F, 2.0F}).get().value() == std::vector{2.0F, 4.0F});
}

}  // namespace
}  // namespace cuactor::test::bypassed_recordings_tests

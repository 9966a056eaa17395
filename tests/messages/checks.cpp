// Promises 5 and 6: bad requests never reach the device, and the mock is never a silent stand-in.

#include <cstdint>
#include <utility>
#include <vector>

#include <cuactor/messages/ops/convolution.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/messages/ops/pooling.hpp>

#include "support/streams.hpp"

namespace cuactor::test::checks_tests {
namespace {

TEST_CASE_METHOD(Streams, "A bad request is refused with its field and values, unlaunched",
                 "[device]") {
  const auto x = a.zeros<float>({4, 6});
  const auto y = a.zeros<float>({6, 4});
  const auto interop = runtime.open({.backend = Backend::mock}).value().zeros<float>({4, 6});
  REQUIRE(succeeds(a.synchronize()));
  const std::uint64_t launched = gpu.statistics().requests_launched;
  const auto refuses = [&](auto request, std::string_view text) {
    check_error(a.send(std::move(request)).get(), ErrorCode::invalid_argument, text);
  };

  refuses(Copy<float>{x, y}, "Copy: source has shape [4, 6], but destination has [6, 4]");
  refuses(Copy<float>{.destination = x}, "Copy: source is not set");
  refuses(Copy<float>{interop, x}, "Copy: source belongs to another device");
  refuses(Copy<float>{x.slice(0, 0, 3), x.slice(0, 1, 4)},
          "Copy: destination (shape [3, 6], strides [6, 1], offset 6) overlaps source (shape "
          "[3, 6], strides [6, 1], offset 0)");
  refuses(Copy<float>{x.slice(1, 0, 4), x.slice(1, 0, 4).permute({1, 0})}, "overlaps");
  refuses(Fill<float>{x.buffer().view({4, 6}, {0, 1}, 0)}, "its elements overlap");
  refuses(Fill<float>{x.buffer().view({5, 6})},
          "Fill: destination is not a valid tensor: Buffer::view: shape [5, 6] with strides [6, 1] "
          "and offset 0 reaches past the buffer's 24 elements");
  refuses(CopyToHost<float>{x, std::vector<float>(5)},
          "CopyToHost: destination has 5 elements, but source has 24");
  refuses(CopyFromHost<float>{.destination = x}, "source has 0 elements");
  refuses(Alloc<float>{.shape = {2, -3}}, "Alloc: shape [2, -3] has a negative size");
  refuses(Alloc<float>{.shape = {0, INT64_MAX, 4}}, "overflows");

  REQUIRE(succeeds(gpu.synchronize()));
  CHECK(gpu.statistics().requests_launched == launched);
  CHECK(gpu.status().has_value());
}

TEST_CASE_METHOD(TestDevice, "An output shape is not made up for a tensor that could not be made") {
  const auto x = gpu.zeros<float>({2, 2, 2});
  const auto bad = x.slice(0, 0, 3);
  const auto refused = [](const Result<Dims>& shape, std::string_view text) {
    check_error(shape, ErrorCode::invalid_argument, text);
  };
  refused(ConvForward<float>{.x = x, .w = bad}.output_shape(), "ConvForward: w is not a valid");
  refused(Matmul<float>{.a = x, .b = bad}.output_shape(), "Matmul: b is not a valid");
  refused(PoolForward<float>{.x = bad, .window = {1}}.output_shape(),
          "PoolForward: x is not a valid");
}

TEST_CASE_METHOD(Streams, "Interleaved views of one buffer are not taken for aliases", "[device]") {
  const auto x = a.upload<float>({2, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
  a.send(Copy<float>{x.slice(1, 0, 4, 2), x.slice(1, 1, 4, 2)});
  a.send(Copy<float>{x, x});
  CHECK(read(a, x) == std::vector<float>{1, 1, 3, 3, 5, 5, 7, 7});
}

TEST_CASE_METHOD(Streams, "Tensors without elements succeed and launch nothing", "[device]") {
  const std::uint64_t launched = gpu.statistics().requests_launched;
  const auto x = a.upload<float>({0, 3}, {});
  const auto y = a.zeros<float>({0, 3});
  CHECK(succeeds(x.ready()));
  CHECK(succeeds(a.send(Copy<float>{x, y})));
  CHECK(succeeds(a.send(Fill<float>{y, 1})));
  CHECK(read(a, y).empty());
  CHECK(gpu.statistics().requests_launched == launched);
}

TEST_CASE("Bad options are refused", "[device]") {
  Runtime runtime;
  const auto refuses = [&](DeviceOptions options, std::string_view text) {
    options.backend = backend();
    check_error(runtime.open(options), ErrorCode::invalid_argument, text);
  };
  refuses({.ordinal = 99}, "Runtime::open: ordinal is 99, but there ");
  refuses({.ordinal = -1}, "ordinal is -1");
  refuses({.streams = 0}, "streams is 0");
  refuses({.launch_window = 0}, "launch_window is 0");
  CHECK(runtime.open({.backend = backend()}).has_value());
}

TEST_CASE("Opening a GPU gives a GPU or says why not, and the mock works either way") {
  Runtime runtime;
  if (const Result<Device> gpu = runtime.open()) {
    CHECK(gpu->properties().backend == Backend::cuda);
  } else {
    check_error(gpu, ErrorCode::no_device, "Backend::mock needs none");
  }
  const Device mock = runtime.open({.backend = Backend::mock}).value();
  CHECK(mock.properties().backend == Backend::mock);
  CHECK(holds_only(mock, mock.zeros<float>({3}), 0.0F));
}

}  // namespace
}  // namespace cuactor::test::checks_tests

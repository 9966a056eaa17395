// The shape operations as requests: outputs, graphs, views, extreme sizes and refusals.

#include <cstdint>
#include <numeric>
#include <vector>

#include <cuactor/kernels/shape/copy_batch.hpp>
#include <cuactor/kernels/shape/remap.hpp>
#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/messages/ops/shape/concatenate.hpp>
#include <cuactor/messages/ops/shape/flip.hpp>
#include <cuactor/messages/ops/shape/pad.hpp>
#include <cuactor/messages/ops/shape/tile.hpp>

#include "support/fixture.hpp"

namespace cuactor::test::shape_requests_tests {
namespace {

using Longs = std::vector<std::int64_t>;
using detail::rearrange::Mapping;

TEST_CASE_METHOD(TestDevice, "Shape operations are computed in a graph, and keep every bit",
                 "[device][shape]") {
  constexpr std::int64_t big = (std::int64_t{1} << 62) + 1;
  const auto x = gpu.upload<std::int64_t>({2}, {1, -big});
  const auto y = gpu.zeros<std::int64_t>({8});
  const auto body = [&](const Recorder& to) {
    const auto padded = to.compute(Pad<std::int64_t>{.x = x, .before = {1}, .value = big});
    const AnyTensor flipped = to.compute(Flip<Any>{.x = padded, .axes = {0}});
    const AnyTensor tiled = to.compute(Tile<Any>{.x = x, .repeats = {2}});
    const AnyTensor joined = to.compute(Concatenate<Any>{.inputs = {flipped, tiled}});
    to.send(Pad<Any>{.x = joined, .y = y, .after = {1}, .value = big + 2});
  };
  const Graph graph = gpu.record_graph(body).get().value();
  gpu.send(graph);
  CHECK(read(gpu, y) == Longs{-big, 1, big, 1, -big, 1, -big, big + 2});
  gpu.send(Fill<std::int64_t>{x, 5});
  gpu.send(graph);
  CHECK(read(gpu, y) == Longs{5, 5, big, 5, 5, 5, 5, big + 2});
}

TEST_CASE_METHOD(TestDevice, "Shape operations keep an image channels-last", "[device][shape]") {
  const auto image = gpu.zeros<Half>({1, 8, 2, 2}, Format::channels_last);
  const auto plane = gpu.zeros<Half>({1, 1, 2, 2});
  for (const Tensor<Half>& y :
       {gpu.compute(Concatenate<Half>{.inputs = {plane, image}, .axis = 1}),
        gpu.compute(Pad<Half>{.x = image, .before = {0, 0, 1, 1}, .value = Half(2)}),
        gpu.compute(Tile<Half>{.x = image, .repeats = {1, 1, 2, 2}}),
        gpu.compute(Flip<Half>{.x = image, .axes = {3}})}) {
    CHECK(y.ready().get().has_value());
    CHECK(y.is_contiguous(Format::channels_last));
  }
}

TEST_CASE_METHOD(TestDevice, "Shape operations read views, each with its own strides",
                 "[device][shape]") {
  const auto x = gpu.upload<std::int64_t>({2, 2}, {1, 2, 3, 4});
  const auto repeated = x.slice(1, 1, 2).expand({2, 2});
  CHECK(read(gpu, gpu.compute(Concatenate<std::int64_t>{.inputs = {x, x.permute({1, 0}), repeated},
                                                        .axis = 1})) ==
        Longs{1, 2, 1, 3, 2, 2, 3, 4, 2, 4, 4, 4});
  CHECK(read(gpu, gpu.compute(Flip<std::int64_t>{.x = repeated, .axes = {0, 1}})) ==
        Longs{4, 4, 2, 2});
  CHECK(read(gpu, gpu.compute(Pad<std::int64_t>{.x = repeated, .after = {0, 1}})) ==
        Longs{2, 2, 0, 4, 4, 0});

  // No two axes of this view merge, which makes it a copy of its own.
  Longs values(32);
  std::iota(values.begin(), values.end(), 0);
  const auto cube = gpu.upload<std::int64_t>({2, 2, 2, 2, 2}, values);
  const auto reversed = cube.permute({4, 3, 2, 1, 0});
  const auto y = gpu.compute(Concatenate<std::int64_t>{.inputs = {cube, reversed, cube}});
  CHECK(read(gpu, y.slice(0, 2, 4)) == read(gpu, reversed));
  CHECK(read(gpu, y.slice(0, 4, 6)) == values);
}

TEST_CASE_METHOD(TestDevice, "A constant pad may crop more than there is", "[device][shape]") {
  const auto x = gpu.upload<std::int64_t>({3}, {1, 2, 3});
  for (const std::int64_t amount : {std::int64_t{-5}, std::int64_t{4}, INT64_MAX}) {
    CHECK(read(gpu, gpu.compute(Pad<std::int64_t>{
                        .x = x, .before = {amount}, .after = {-1 - amount}, .value = 9})) ==
          Longs{9, 9});
  }
}

TEST_CASE("A mapping merges axes and moves 16 bytes where it can", "[shape]") {
  const auto image = [](std::int64_t channels, std::int64_t side) {
    return detail::TensorView{
        detail::Layout::packed({2, channels, side, side}, Format::channels_last), nullptr,
        DType::f16};
  };
  Mapping padded(image(16, 5), image(16, 7));
  padded.axes[2].before = padded.axes[3].before = 1;
  padded.simplify();
  CHECK((padded.unit == 16 && padded.rank == 3 && padded.axes[0].size == 14));

  Mapping part(image(16, 5), {{image(16, 5).shape, image(40, 5).strides}, nullptr, DType::f16});
  part.simplify();
  CHECK((part.unit == 16 && part.rank == 2 && part.axes[1].size == 50));
  CHECK(detail::rearrange::CompactCopy::can_hold(part));
  part.axes[1].target_stride = 1 << 27;
  CHECK(!detail::rearrange::CompactCopy::can_hold(part));
}

TEST_CASE("A remapping finds elements past 2^32", "[shape][large]") {
  // All rows of this target are the same memory, so the last item to run shows its own.
  std::array<std::uint8_t, 3> source{1, 2, 3};
  std::uint8_t target = 0;
  constexpr std::int64_t size = (std::int64_t{1} << 33) + 3;
  Mapping mapping({detail::Layout::packed({3}), source.data(), DType::u8},
                  {{{size}, {0}}, &target, DType::u8});
  mapping.axes[0].before = 1;
  mapping.axes[0].mode = PadMode::reflect;
  mapping.axes[1] = {.size = 5, .source_size = 5};
  mapping.rank = 2;
  const detail::rearrange::Remap<std::uint8_t> job(mapping, {});
  constexpr std::int64_t row_items = (size + 3) / 4;
  REQUIRE(job.count() == 5 * row_items);
  for (std::int64_t item = 0; item < 8; ++item) {
    job((4 * row_items) + item);
    CHECK(target == std::array{1, 2, 3, 2}[((3 * row_items) + item - 1) % 4]);
  }
}

TEST_CASE_METHOD(TestDevice, "Shape operations write the end of a large tensor",
                 "[device][shape][large]") {
  using Bytes = std::vector<std::uint8_t>;
  const std::int64_t size = 3 * ((std::int64_t{1} << (backend() == Backend::cuda ? 30 : 8)) + 1);
  const auto x = gpu.upload<std::uint8_t>({3}, {1, 2, 3});
  const auto y = gpu.compute(Tile<std::uint8_t>{.x = x, .repeats = {size / 3}});
  const auto tail = y.slice(0, size - 4, size);
  CHECK(read(gpu, tail) == Bytes{3, 1, 2, 3});
  gpu.send(Concatenate<std::uint8_t>{{x.slice(0, 1, 2).expand({size - 3}), x}, y});
  CHECK(read(gpu, tail) == Bytes{2, 1, 2, 3});
}

TEST_CASE_METHOD(TestDevice, "A bad shape operation is refused with its reason",
                 "[device][shape]") {
  const auto zeros = [&](const Dims& shape) { return gpu.zeros(DType::f32, shape); };
  const auto refused = [&](const auto& request, std::string_view reason) {
    check_error(gpu.send(request).get(), ErrorCode::invalid_argument, reason);
  };
  const AnyTensor x = zeros({2, 3});
  const AnyTensor y = zeros({4, 3});
  refused(Concatenate<Any>{{}, y}, "Concatenate: inputs is empty");
  refused(Concatenate<Any>{{x, {}}, y}, "inputs[1] is not set");
  refused(Concatenate<Any>{{x, gpu.zeros<Half>({2, 3})}, y}, "inputs[1] holds f16");
  refused(Concatenate<Any>{{x, x}, y, 2}, "axis is 2, but inputs[0] has shape [2, 3]");
  refused(Concatenate<Any>{{zeros({})}, y}, "inputs[0] has no axes");
  refused(Concatenate<Any>{{x, zeros({2, 4})}, y},
          "inputs[1] has shape [2, 4] and inputs[0] has [2, 3], but only axis 0 may differ");
  refused(Concatenate<Any>{{x, zeros({2})}, y, 1}, "inputs[1] has shape [2]");
  refused(Concatenate<Any>{{x, x}, y, 1}, "y has shape [4, 3], but must have [2, 6]");
  refused(Concatenate<Any>{{x, y.slice(0, 0, 2)}, y}, "overlaps inputs[1]");
  const AnyTensor huge = zeros({1}).expand({std::int64_t{1} << 55});
  refused(Concatenate<Any>{std::vector(300, huge), y}, "sizes along axis 0 overflows");
  std::vector many(1200, x);
  many.back() = {};
  refused(Concatenate<Any>{many, y}, "an input after inputs[999] is not set");
  check_error(gpu.compute(Concatenate<Any>{}).ready().get(), ErrorCode::invalid_argument,
              "Concatenate: inputs is empty");

  refused(Pad<Any>{x, y, {2}}, "Pad: before is [2], but x has shape [2, 3]");
  refused(Pad<Any>{x, y, {}, {2, 0, 0}}, "after is [2, 0, 0]");
  refused(Pad<Any>{x, y, {2, 0}, {}, PadMode{4}}, "mode is 4, which is no PadMode");
  refused(Pad<Any>{x, y, {0, -2}, {0, -2}}, "axis 1 has a negative size");
  refused(Pad<Any>{x, y, {INT64_MAX, 0}}, "axis 0 has a size that overflows");
  refused(Pad<Any>{x, y, {INT64_MIN, 0}, {-1, 0}}, "axis 0 has a size that overflows");
  refused(Pad<Any>{x, y, {-2, 0}, {4, 0}, PadMode::edge}, "axis 0 keeps no element to pad with");
  refused(Pad<Any>{x, y, {1, 0}}, "y has shape [4, 3], but must have [3, 3]");
  refused(Pad<Any>{x, x}, "overlaps x");

  refused(Tile<Any>{x, y, {2}}, "Tile: repeats is [2], but x has shape [2, 3]");
  refused(Tile<Any>{x, y, {2, -1}}, "no count may be negative");
  refused(Tile<Any>{x, y, {INT64_MAX, 1}}, "the size of axis 0 overflows");
  refused(Tile<Any>{x, y, {1, 2}}, "y has shape [4, 3], but must have [2, 6]");
  check_error(Tile<Any>{x, {}, {1LL << 40, 1LL << 40}}.output_shape(), ErrorCode::invalid_argument,
              "too large");

  refused(Flip<Any>{x, zeros({2, 3}), {0, 2}}, "Flip: axes is [0, 2]: axis is 2");
  refused(Flip<Any>{x, zeros({2, 3}), {1, -1}}, "names axis 1 twice");
  refused(Flip<Any>{x, y, {0}}, "y has shape [4, 3], but x has [2, 3]");
  refused(Flip<Any>{x, x, {0}}, "overlaps x");
}

}  // namespace
}  // namespace cuactor::test::shape_requests_tests

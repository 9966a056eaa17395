#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "onnx/operators/moved_elements.hpp"

namespace cuactor::test::indexing_tests {
namespace {

using namespace moved_elements;

HostArray flags(const Dims& shape, const std::vector<bool>& values) {
  return {shape, std::vector<Boolean>(values.begin(), values.end())};
}

TEST_CASE("Gather is a view where known indices are evenly spaced", "[device][indexing]") {
  const TestDevice device;
  const auto check_gather = [&](const HostArray& indices, bool is_view, const Dims& shape,
                                const Integers& values) {
    const OneNode node = moving("Gather", {counting({2, 5})}, {indices}, {{"axis", -1}});
    check_gives(device.gpu, node, shape, values);
    CHECK(node.requests(device.gpu).empty() == is_view);
  };
  check_gather(number(-1), true, {2}, {4, 9});
  check_gather(list({0, -3, 4}), true, {2, 3}, {0, 2, 4, 5, 7, 9});
  check_gather(list({1, 1}), true, {2, 2}, {1, 1, 6, 6});
  check_gather(counting({2, 2}), true, {2, 2, 2}, {0, 1, 2, 3, 5, 6, 7, 8});
  check_gather(list({}), true, {2, 0}, {});
  check_gather(list({0, 1, 3}), false, {2, 3}, {0, 1, 3, 5, 6, 8});
  check_gather(list({1, 0}), false, {2, 2}, {1, 0, 6, 5});
}

TEST_CASE("Weights gathered or scattered at known indices are a constant", "[device][indexing]") {
  const TestDevice device;
  const HostArray table = counting({2000});
  const HostArray tuples({2, 1}, Integers{1999, -1999});
  for (const OneNode& node : {moving("Gather", {}, {table, list({1999, 1})}),
                              moving("GatherElements", {}, {table, list({-1, 1})}),
                              moving("GatherND", {}, {table, tuples})}) {
    CHECK(node.requests(device.gpu).empty());
    check_gives(device.gpu, node, {2}, {1999, 1});
  }
  CHECK(moving("ScatterND", {}, {table, tuples, list({7, 7})}).requests(device.gpu).empty());
}

TEST_CASE("A bad index fails the run with the node's name, known or not", "[device][indexing]") {
  const TestDevice device;
  const HostArray x = counting({3});
  const HostArray tuple({1, 1}, Integers{3});
  for (const OneNode& node :
       {moving("Gather", {x, list({0, 3})}), moving("Gather", {x}, {number(3)}),
        moving("GatherElements", {x, list({3})}), moving("GatherElements", {}, {x, list({3})}),
        moving("GatherND", {x, tuple}), moving("GatherND", {x}, {tuple}),
        moving("ScatterElements", {x, list({3}), list({7})}),
        moving("ScatterND", {x, tuple, list({7})}),
        moving("Compress", {x, flags({4}, {true, false, false, true})})}) {
    check_rejects(device.gpu, node, "index 3 is outside an axis of size 3");
  }
}

TEST_CASE("A length or a place in a cache must lie inside its axis", "[device][indexing]") {
  const TestDevice device;
  for (const std::int64_t bad : {-1, 4}) {
    check_rejects(device.gpu, moving("ReverseSequence", {counting({3, 1}), list({bad})}),
                  "outside an axis of size 3");
    check_rejects(device.gpu,
                  moving("TensorScatter", {counting({1, 3, 1}), counting({1, 1, 1}), list({bad})},
                         {}, {}, 24),
                  "outside an axis of size 3");
  }
}

TEST_CASE("A scatter leaves its input as it was, and the last of repeated updates wins",
          "[device][indexing]") {
  const TestDevice device;
  ModelWriter writer(9);
  writer.input("x", DType::i64);
  const std::string y =
      writer.apply("Scatter", {"x", writer.integers({1, 1}), writer.integers({7, 8})});
  writer.output(writer.apply("Concat", {y, "x"}, {{"axis", 0}}), DType::i64);
  CHECK(loaded(device.gpu, writer).run({{"x", counting({3})}}).get().value()[0].to_integers() ==
        Integers{0, 8, 2, 0, 1, 2});
}

TEST_CASE("OneHot counts a negative index from the end only since opset 11", "[device][indexing]") {
  const TestDevice device;
  OneNode node = moving("OneHot", {number(-1)}, {number(3), list({4, 5})});
  check_gives(device.gpu, node, {3}, {4, 4, 5});
  node.opset = 9;
  check_gives(device.gpu, node, {3}, {4, 4, 4});
}

TEST_CASE("NonZero takes an input without axes or without elements", "[device][indexing]") {
  const TestDevice device;
  check_gives(device.gpu, moving("NonZero", {number(7)}), {0, 1}, {});
  check_gives(device.gpu, moving("NonZero", {number(0)}), {0, 0}, {});
  check_gives(device.gpu, moving("NonZero", {counting({2, 0})}), {2, 0}, {});
  check_gives(device.gpu, moving("NonZero", {}, {counting({3})}), {1, 2}, {1, 2});
}

TEST_CASE("Compress takes a short condition, and one that keeps nothing", "[device][indexing]") {
  const TestDevice device;
  const HostArray x = counting({2, 3});
  check_gives(device.gpu, moving("Compress", {x, flags({2}, {false, true})}, {}, {{"axis", -1}}),
              {2, 1}, {1, 4});
  check_gives(device.gpu, moving("Compress", {x, flags({1}, {false})}), {0}, {});
}

TEST_CASE("Unique takes the two zeros as equal, and puts NaN last", "[device][indexing]") {
  const TestDevice device;
  const HostArray x({6}, std::vector<float>{NAN, 0.0F, -2, -0.0F, INFINITY, NAN});
  const OneNode node{.type = "Unique", .inputs = {x}};
  const std::vector<double> y = node.result(device.gpu).to_reals();
  REQUIRE(y.size() == 4);
  CHECK(std::vector(y.begin(), y.end() - 1) == std::vector<double>{-2, 0, INFINITY});
  CHECK(std::isnan(y.back()));
}

TEST_CASE("An indexing operator rejects what does not fit its input", "[indexing]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const HostArray x = counting({2, 3});
  check_rejects(gpu, moving("Gather", {number(1)}, {number(0)}), "axis 0 is not one of 0");
  check_rejects(gpu, moving("Gather", {x}, {random_floats({1})}), "indices holds f32");
  check_rejects(gpu, moving("GatherND", {x}, {list({0, 0, 0})}), "3 more to index");
  check_rejects(gpu, moving("GatherND", {x, list({0})}, {}, {{"batch_dims", INT64_MIN}}),
                "batch axes");
  check_rejects(gpu, moving("OneHot", {x}, {number(-1), list({0, 1})}), "depth");
  check_rejects(gpu, moving("OneHot", {x}, {number(2), list({1})}), "must be [2]");
  check_rejects(gpu, moving("ReverseSequence", {x, list({1})}), "must be i64 [3]");
  check_rejects(gpu, moving("ReverseSequence", {x, list({1})}, {}, {{"time_axis", 1}}),
                "the other 1");
  check_rejects(gpu, moving("TensorScatter", {x, x}, {}, {}, 24), "the batch");
  check_error(moving("ScatterND", {x, x, x}, {}, {{"reduction", "xor"}}).load(gpu),
              ErrorCode::unsupported, "reduction is xor");
}

}  // namespace
}  // namespace cuactor::test::indexing_tests

#include <limits>

#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/messages/ops/indexing/range.hpp>

#include "kernels/indexing/index_cases.hpp"

namespace cuactor::test::range_tests {
namespace {

constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();

Future<void> send(const Sender& sender, const Call& call) {
  Range<Any> request{call.tensor("y"), call.number("start"), call.number("step")};
  if (call.given.parameters.contains("limit")) {
    request.limit = call.number("limit");
  }
  return sender.send(request);
}

const Family family{"indexing", send};

TEST_CASE("Ranges match NumPy", "[device][indexing]") {
  check_fixtures(family, "Range");
}

TEST_CASE("Ranges match the mock on random cases", "[device][indexing]") {
  const auto draw = [](Draws& draws) {
    return OperationCase{.operation = "Range",
                         .parameters = {{"start", {static_cast<double>(draws.between(-99, 99))}},
                                        {"step", {static_cast<double>(draws.between(-3, 3))}}},
                         .outputs = {{"y", {random_shape(draws, 1, 1)}}},
                         .dtypes = {DType::f16, DType::f64, DType::i32, DType::i64}};
  };
  check_random_cases(family, draw, 12);
}

TEST_CASE("A range's count is exact for any integers", "[indexing]") {
  CHECK(range_count(3, 9, 3).value() == 2);
  CHECK(range_count(10, 3, -2).value() == 4);
  CHECK(range_count(1, 0).value() == 0);
  CHECK(range_count(0, 1, -0.5).value() == 0);
  CHECK(range_count(most - 3, most).value() == 3);
  CHECK(range_count(most, -most - 1, -most - 1).value() == 2);
  check_error(range_count(-most - 1, most), ErrorCode::invalid_argument, "too many elements");
  check_error(range_count(0, 1, 1e-300), ErrorCode::invalid_argument, "too many elements");
  check_error(range_count(0, 1, 0), ErrorCode::invalid_argument, "step is 0");
}

TEST_CASE_METHOD(Indexing, "A range with a limit is allocated, and is exact in i64",
                 "[device][indexing]") {
  AnyTensor y;
  const auto body = [&](const Recorder& to) {
    y = to.compute(Range<Any>{.start = -most, .step = most - 1, .limit = most});
  };
  gpu.send(gpu.record_graph(body).get().value());
  CHECK(read(gpu, y.as<std::int64_t>()) == std::vector<std::int64_t>{-most, -1, most - 2});
  CHECK(read(gpu, gpu.compute(Range<Any>{.step = 0.5, .limit = 1}).as<float>()) ==
        std::vector<float>{0, 0.5});
}

TEST_CASE_METHOD(Indexing, "A bad range is refused with its reason", "[device][indexing]") {
  using Bytes = Range<std::uint8_t>;
  const Tensor<std::uint8_t> y = gpu.zeros<std::uint8_t>({4});
  refused(Bytes{y.reshape({2, 2})}, "Range: y has shape [2, 2]");
  refused(Bytes{y, 0.5}, "start is 0.5, but y holds u8");
  refused(Bytes{y, 0, std::numeric_limits<double>::infinity()}, "step is inf");
  refused(Bytes{y, 253}, "4 elements from 253 in steps of 1 do not all fit");
  refused(Bytes{y, 2, -1}, "do not all fit");
  refused(Bytes{y, -1}, "do not all fit");
  refused(Bytes{y, 0, 1, 5}, "y has 4 elements, but there are 5 from 0 to 5");
  refused(Range<Any>{gpu.zeros<Boolean>({1})}, "y holds bool");
  check_error(gpu.compute(Bytes{}).ready().get(), ErrorCode::invalid_argument,
              "Range: neither y nor limit is set");
  check_success(gpu.send(Bytes{y, 252}).get());
}

}  // namespace
}  // namespace cuactor::test::range_tests

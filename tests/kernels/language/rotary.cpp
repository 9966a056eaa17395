#include <cmath>

#include <cuactor/messages/ops/language/rotary.hpp>

#include "kernels/indexing/index_cases.hpp"

namespace cuactor::test::rotary_tests {
namespace {

Future<void> send(const Sender& sender, const Call& call) {
  return sender.send(RotaryEmbedding<Any>{call.tensor("x"), call.tensor("cos"), call.tensor("sin"),
                                          call.tensor("positions"), call.tensor("y"),
                                          call.tensor<std::int64_t>("status"),
                                          call.flag("interleaved"), call.integer("rotated_size")});
}

const Family family{"language", send};

OperationCase draw_rotation(Draws& draws) {
  const std::int64_t pairs = draws.one_of(std::array{1, 3, 4, 8, 8, 16, 32});
  const std::int64_t rest = draws.one_of(std::array{0, 0, 0, 1, 8, 24});
  const Dims shape{draws.between(1, 3), draws.between(0, 4), draws.between(0, 6),
                   (2 * pairs) + rest};
  OperationCase given{"RotaryEmbedding",
                      {{"interleaved", {static_cast<double>(draws.between(0, 1))}},
                       {"rotated_size", {rest == 0 ? 0 : static_cast<double>(2 * pairs)}}},
                      {{"x", random_array(draws, shape)}},
                      {{"y", {shape}}}};
  const std::int64_t rows = draws.one_of(std::array<std::int64_t, 2>{1, shape[0]});
  Dims tables{rows, shape[2], pairs};
  if (draws.between(0, 2) != 0) {
    tables = {draws.between(0, 9), pairs};
    const std::int64_t beyond = tables[0] == 0 || draws.between(0, 3) == 0 ? 1 : 0;
    given.inputs["positions"] = random_integers(draws, {rows, shape[2]}, -beyond,
                                                tables[0] - 1 + beyond, draw_index_dtype(draws));
    add_status(given);
  }
  const bool f32_tables = draws.between(0, 1) == 1;
  for (const char* name : {"cos", "sin"}) {
    given.inputs[name] = random_array(draws, tables);
    given.inputs[name].dtype = f32_tables ? std::optional(DType::f32) : std::nullopt;
  }
  if (draws.between(0, 2) == 0) {
    given.in_place["y"] = "x";
  }
  return given;
}

TEST_CASE("Rotary embeddings match PyTorch", "[device][language]") {
  check_fixtures(family, "RotaryEmbedding");
}

TEST_CASE("Rotary embeddings match the mock on random cases", "[device][language]") {
  check_random_cases(family, draw_rotation);
}

TEST_CASE_METHOD(Indexing, "A rotary embedding takes heads as a projection leaves them",
                 "[device][language]") {
  // Two tokens of two heads, turned by nothing and by a right angle.
  const Tensor<float> x = gpu.upload<float>({2, 4}, {1, 2, 3, 4, 5, 6, 7, 8})
                              .reshape({1, 2, 2, 2})
                              .permute({0, 2, 1, 3});
  RotaryEmbedding<float> request{.x = x,
                                 .cos = gpu.upload<float>({2, 1}, {1, 0}),
                                 .sin = gpu.upload<float>({2, 1}, {0, 1}),
                                 .positions = indices({0, 1}),
                                 .status = status};
  CHECK(read(gpu, gpu.compute(request)) == std::vector<float>{1, 2, -6, 5, 3, 4, -8, 7});
  check_none_reported();

  request.positions = indices({-1});
  CHECK(std::isnan(read(gpu, gpu.compute(request)).front()));
  check_reported(-1, 2);

  request.x = x.slice(1, 0, 0);
  request.positions = indices({2});
  CHECK(gpu.compute(request).size() == 0);
  check_reported(2, 2);
}

TEST_CASE_METHOD(Indexing, "A bad rotary embedding is refused with its reason",
                 "[device][language]") {
  using Rotary = RotaryEmbedding<Half>;
  const Tensor<Half> x = gpu.zeros<Half>({1, 2, 3, 8});
  const Tensor<Half> odd = x.slice(3, 0, 7);
  const AnyTensor table = gpu.zeros<float>({5, 4});
  const AnyTensor wide = gpu.zeros<double>({5, 4});
  const AnyTensor at = zero_indices({3});
  refused(Rotary{x, table, table, at, x}, "RotaryEmbedding: status is not set");
  refused(Rotary{x.reshape({6, 8}), table, table, at, x, status}, "x has shape [6, 8]");
  refused(Rotary{odd, table, table, at, odd, status}, "the head size must be even");
  refused(Rotary{x, table, table, at, odd, status}, "y has shape [1, 2, 3, 7]");
  refused(Rotary{x, table, table, at, x, status, false, 10}, "rotated_size is 10");
  refused(Rotary{x, table, table, at, x, status, false, 3}, "rotated_size is 3");
  refused(Rotary{x, table, table, at, x, status, false, 4}, "must be [positions, 2]");
  refused(Rotary{x, wide, wide, at, x, status}, "cos holds f64");
  refused(Rotary{x, table, wide, at, x, status}, "sin holds f64, but cos holds f32");
  refused(Rotary{x, table, table.slice(0, 0, 4), at, x, status}, "sin has shape [4, 4]");
  refused(Rotary{x, table, table, zero_indices({2}), x, status}, "positions has shape [2]");
  refused(Rotary{.x = x, .cos = table, .sin = table, .y = x}, "which is [1, 3, 4]");
}

}  // namespace
}  // namespace cuactor::test::rotary_tests

#include <cmath>

#include <cuactor/messages/ops/language/cache.hpp>
#include <cuactor/messages/ops/language/rotary.hpp>
#include <cuactor/messages/ops/language/rotate_and_cache.hpp>

#include "kernels/indexing/index_cases.hpp"

namespace cuactor::test::rotate_and_cache_tests {
namespace {

Future<void> send(const Sender& sender, const Call& call) {
  return sender.send(RotateAndCache<Any>{
      call.tensor("q"), call.tensor("k"), call.tensor("v"), call.tensor("cos"), call.tensor("sin"),
      call.tensor("positions"), call.tensor("y"), call.tensor("keys"), call.tensor("values"),
      call.tensor<std::int64_t>("status"), call.flag("interleaved"), call.integer("rotated_size")});
}

OperationCase draw_step(Draws& draws) {
  const std::int64_t pairs = draws.one_of(std::array{1, 3, 4, 8, 8, 16, 32});
  const std::int64_t rest = draws.one_of(std::array{0, 0, 0, 1, 8, 24});
  const Dims q{draws.between(1, 3), draws.between(0, 4), draws.between(0, 4), (2 * pairs) + rest};
  const Dims k{q[0], draws.between(0, 2), q[2], q[3]};
  const Dims cache{q[0], k[1], draws.between(6, 12), q[3]};
  OperationCase given{"RotateAndCache",
                      {{"interleaved", {static_cast<double>(draws.between(0, 1))}},
                       {"rotated_size", {rest == 0 ? 0 : static_cast<double>(2 * pairs)}}},
                      {{"q", random_array(draws, q)},
                       {"k", random_array(draws, k)},
                       {"v", random_array(draws, k)},
                       {"keys", random_array(draws, cache)},
                       {"values", random_array(draws, cache)}},
                      {{"y", {q}}, {"keys", {cache}}, {"values", {cache}}}};
  const Dims tables{draws.between(6, 12), pairs};
  const bool f32_tables = draws.between(0, 1) == 1;
  for (const char* name : {"cos", "sin"}) {
    given.inputs[name] = random_array(draws, tables);
    given.inputs[name].dtype = f32_tables ? std::optional(DType::f32) : std::nullopt;
  }
  const std::int64_t rows = draws.one_of(std::array<std::int64_t, 2>{1, q[0]});
  given.inputs["positions"] = random_integers(draws, {rows}, -1, 7, draw_index_dtype(draws));
  add_status(given);
  return given;
}

TEST_CASE("RotateAndCache matches the mock on random cases", "[device][language]") {
  check_random_cases({"language", send}, draw_step);
}

TEST_CASE_METHOD(Indexing, "RotateAndCache does what its three parts would", "[device][language]") {
  const bool interleaved = GENERATE(false, true);
  const std::int64_t pairs = GENERATE(3, 8, 12);
  const auto random = [&](const Dims& shape, std::uint32_t seed) {
    return random_operand(gpu, DType::f32, shape, Placement::row_major, seed).as<float>();
  };
  const Tensor<float> heads = random({2, 3, 8, 24}, 1).permute({0, 2, 1, 3});
  const RotateAndCache<float> request{.q = heads.slice(1, 0, 4),
                                      .k = heads.slice(1, 4, 6),
                                      .v = heads.slice(1, 6, 8),
                                      .cos = random({10, pairs}, 2),
                                      .sin = random({10, pairs}, 3),
                                      .positions = indices({5, 1}),
                                      .keys = random({2, 2, 8, 24}, 4),
                                      .values = random({2, 2, 8, 24}, 5),
                                      .status = status,
                                      .interleaved = interleaved,
                                      .rotated_size = 2 * pairs};
  const auto rotated = [&](const Tensor<float>& x) {
    return gpu.compute(RotaryEmbedding<float>{x,
                                              request.cos,
                                              request.sin,
                                              indices({5, 6, 7, 1, 2, 3}).reshape({2, 3}),
                                              {},
                                              status,
                                              interleaved,
                                              2 * pairs});
  };
  const auto appended = [&](const Tensor<float>& x, std::uint32_t seed) {
    return gpu.compute(
        AppendToCache<float>{x, random({2, 2, 8, 24}, seed), request.positions, status});
  };
  const auto check_alike = [&](const Tensor<float>& got, const Tensor<float>& wanted) {
    check_elements(converted<double>(read(gpu, got)), converted<double>(read(gpu, wanted)),
                   DType::f32);
  };
  check_alike(gpu.compute(request), rotated(request.q));
  check_alike(request.keys, appended(rotated(request.k), 4));
  check_alike(request.values, appended(request.v, 5));
  check_none_reported();
}

TEST_CASE_METHOD(Indexing, "A token that the caches or the tables lack is left out and reported",
                 "[device][language]") {
  const Tensor<float> x = gpu.upload<float>({1, 1, 2, 2}, {1, 2, 3, 4});
  RotateAndCache<float> request{.q = x,
                                .k = x,
                                .v = x,
                                .cos = gpu.zeros<float>({3, 1}),
                                .sin = filled<float>(gpu, {3, 1}, 1),
                                .positions = indices({1}),
                                .keys = gpu.zeros<float>({1, 1, 2, 2}),
                                .values = gpu.zeros<float>({1, 1, 2, 2}),
                                .status = status};
  const std::vector<float> y = read(gpu, gpu.compute(request));
  CHECK((y[0] == -2 && y[1] == 1 && std::isnan(y[2]) && std::isnan(y[3])));
  check_reported(2, 2);
  for (const std::int64_t position : {std::int64_t{-1}, INT64_MIN, INT64_MAX}) {
    request.positions = indices({position});
    CHECK(std::isnan(read(gpu, gpu.compute(request)).back()));
    check_reported(position, 2);
  }
  CHECK(read(gpu, request.keys) == std::vector<float>{0, 0, -2, 1});
  CHECK(read(gpu, request.values) == std::vector<float>{0, 0, 1, 2});

  request.cos = request.sin = gpu.zeros<float>({1, 1});
  request.positions = indices({0});
  CHECK(std::isnan(read(gpu, gpu.compute(request)).back()));
  check_reported(1, 1);
}

TEST_CASE_METHOD(Indexing, "A bad RotateAndCache is refused with its reason",
                 "[device][language]") {
  using Request = RotateAndCache<Half>;
  const auto zeros = [&](const Dims& shape) { return gpu.zeros<Half>(shape); };
  const Request good{zeros({2, 4, 3, 8}), zeros({2, 2, 3, 8}),
                     zeros({2, 2, 3, 8}), zeros({5, 4}),
                     zeros({5, 4}),       zero_indices({2}),
                     zeros({2, 4, 3, 8}), zeros({2, 2, 5, 8}),
                     zeros({2, 2, 5, 8}), status};
  check_success(gpu.send(good).get());
  const auto refused_with = [&](auto field, const auto& value, std::string_view reason) {
    Request request = good;
    request.*field = value;
    refused(request, reason);
  };
  refused_with(&Request::q, zeros({2, 4, 8}), "RotateAndCache: q has shape [2, 4, 8]");
  refused_with(&Request::k, zeros({2, 2, 2, 8}), "may differ only in axis 1");
  refused_with(&Request::v, zeros({2, 1, 3, 8}), "v has shape [2, 1, 3, 8]");
  refused_with(&Request::y, zeros({2, 2, 3, 8}), "y has shape [2, 2, 3, 8]");
  refused_with(&Request::keys, zeros({2, 4, 5, 8}), "may differ only in axis 2");
  refused_with(&Request::values, zeros({2, 2, 6, 8}), "values has shape [2, 2, 6, 8]");
  refused_with(&Request::values, good.keys, "overlaps");
  refused_with(&Request::cos, gpu.zeros<double>({5, 4}), "cos holds f64");
  refused_with(&Request::rotated_size, 4, "must be [positions, 2]");
  refused_with(&Request::positions, zero_indices({3}), "positions has shape [3]");
  refused_with(&Request::status, Tensor<std::int64_t>(), "status is not set");
}

}  // namespace
}  // namespace cuactor::test::rotate_and_cache_tests

#include <limits>

#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/messages/ops/language/cache.hpp>

#include "kernels/indexing/index_cases.hpp"

namespace cuactor::test::cache_tests {
namespace {

Future<void> send(const Sender& sender, const Call& call) {
  return sender.send(AppendToCache<Any>{call.tensor("x"), call.tensor("cache"),
                                        call.tensor("positions"),
                                        call.tensor<std::int64_t>("status"), call.tensor("lengths"),
                                        call.integer("axis", -2), call.flag("circular")});
}

const Family family{"language", send};

OperationCase draw_append(Draws& draws) {
  const Dims cache = random_shape(draws, 2, 5);
  const auto axis = static_cast<std::size_t>(draws.between(1, std::ssize(cache) - 1));
  Dims x = cache;
  x[axis] = draws.between(0, 5);
  OperationCase given{.operation = "AppendToCache",
                      .parameters = {{"axis", {static_cast<double>(axis)}},
                                     {"circular", {static_cast<double>(draws.between(0, 1))}}},
                      .inputs = {{"x", random_integers(draws, x, -20, 100)},
                                 {"cache", random_integers(draws, cache, -20, 100)},
                                 {"positions", draw_indices(draws, {x[0]}, cache[axis])}},
                      .outputs = {{"cache", {cache}}},
                      .dtypes = every_dtype};
  if (draws.between(0, 1) == 1) {
    given.inputs["lengths"] = random_integers(draws, {x[0]}, 0, x[axis], draw_index_dtype(draws));
  }
  add_status(given);
  return given;
}

TEST_CASE("Appending to a cache matches a loop in Python", "[device][language]") {
  check_fixtures(family, "AppendToCache");
}

TEST_CASE("Appending to a cache matches the mock on random cases", "[device][language]") {
  check_random_cases(family, draw_append);
}

TEST_CASE_METHOD(Indexing, "No position or length takes an append outside its cache",
                 "[device][language]") {
  using Values = std::vector<std::int64_t>;
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  const auto appended = [&](std::int64_t position, std::int64_t length, bool circular = false,
                            std::int64_t capacity = 3) {
    return read(gpu, gpu.compute(AppendToCache<std::int64_t>{
                         indices({most, 2}).reshape({1, 2}), gpu.zeros<std::int64_t>({1, capacity}),
                         indices({position}), status, indices({length}), 1, circular}));
  };
  CHECK(appended(most, 0) == Values{0, 0, 0});
  CHECK(appended(most, 2, true) == Values{0, most, 2});
  CHECK(appended(-most - 1, 2, true) == Values{0, most, 2});
  check_none_reported();
  CHECK(appended(most, 2) == Values{0, 0, 0});
  check_reported(most, 3);
  CHECK(appended(2, 2) == Values{0, 0, most});
  check_reported(3, 3);
  CHECK(appended(0, most) == Values{most, 2, 0});
  check_reported(most - 1, 2);
  CHECK(appended(0, -most - 1) == Values{0, 0, 0});
  check_reported(-most - 1, 2);
  CHECK(appended(4, 1, true, 0).empty());
  check_reported(4, 0);
}

TEST_CASE_METHOD(Indexing, "One graph appends at each step's positions", "[device][language]") {
  const Tensor<float> x = gpu.upload<float>({2, 1, 1, 1}, {1, 2});
  const Tensor<float> cache = gpu.zeros<float>({2, 1, 3, 1});
  const Tensor<std::int64_t> positions = indices({0, 0});
  const auto body = [&](const Recorder& to) {
    to.send(AppendToCache<float>{.x = x, .cache = cache, .positions = positions, .status = status});
  };
  const Graph graph = gpu.record_graph(body).get().value();
  for (const std::int64_t step : {0, 1}) {
    gpu.send(Copy<std::int64_t>{indices({step, step + 1}), positions});
    gpu.send(graph);
  }
  CHECK(read(gpu, cache) == std::vector<float>{1, 1, 0, 0, 2, 2});
  check_none_reported();
}

TEST_CASE_METHOD(Indexing, "A bad append is refused with its reason", "[device][language]") {
  using Append = AppendToCache<float>;
  const Tensor<float> x = gpu.zeros<float>({2, 1, 4});
  const Tensor<float> cache = gpu.zeros<float>({2, 5, 4});
  const AnyTensor at = zero_indices({2});
  refused(Append{x, cache, at}, "AppendToCache: status is not set");
  refused(Append{x, cache, at, status, {}, 0}, "axis is 0, which is the batch axis");
  refused(Append{x, cache, at, status, {}, 3}, "axis is 3");
  refused(Append{x, cache, at, status, {}, 2}, "they may differ only in axis 2");
  refused(Append{x, cache.reshape({40}), at, status}, "cache has shape [40]");
  refused(Append{x, cache, at.reshape({2, 1}), status}, "positions has shape [2, 1]");
  refused(Append{x, cache, at, status, zero_indices({3})}, "lengths has shape [3]");
  refused(Append{cache.slice(1, 0, 1), cache, at, status}, "overlaps x");
  check_error(gpu.compute(Append{.x = x, .status = status}).ready().get(),
              ErrorCode::invalid_argument, "cache is not set");
}

}  // namespace
}  // namespace cuactor::test::cache_tests

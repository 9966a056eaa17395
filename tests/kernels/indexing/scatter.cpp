#include <cmath>
#include <limits>

#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/messages/ops/indexing/gather.hpp>
#include <cuactor/messages/ops/indexing/scatter.hpp>

#include "kernels/indexing/selections.hpp"

namespace cuactor::test::scatter_tests {
namespace {

using enum ScatterReduction;

Future<void> send(const Sender& sender, const Call& call) {
  const auto send_as = [&]<class R>() {
    return sender.send(R{call.tensor("updates"), call.tensor("indices"), call.tensor("destination"),
                         call.tensor<std::int64_t>("status"), call.integer("axis"),
                         static_cast<ScatterReduction>(call.integer("reduction")),
                         call.flag("unique_indices")});
  };
  if (call.is("ScatterND")) {
    return send_as.operator()<ScatterND<Any>>();
  }
  return call.is("Scatter") ? send_as.operator()<Scatter<Any>>()
                            : send_as.operator()<ScatterElements<Any>>();
}

const Family family{"indexing", send};

/// Its values are small and whole, so that the order of a sum or product cannot matter.
OperationCase case_of(Draws& draws, const Selection& selection, ScatterReduction reduction) {
  const std::int64_t most = reduction == multiply ? 2 : 100;
  OperationCase given{
      .operation = "Scatter" + selection.form,
      .parameters = {{"axis", {static_cast<double>(selection.axis)}},
                     {"reduction", {static_cast<double>(reduction)}}},
      .inputs = {{"updates", random_integers(draws, selection.selected, -most / 2, most)},
                 {"indices", selection.indices},
                 {"destination", random_integers(draws, selection.indexed, -most / 2, most)}},
      .outputs = {{"destination", {selection.indexed}}},
      .dtypes = every_dtype};
  if (reduction == mean) {
    std::erase(given.dtypes, DType::boolean);
  }
  add_status(given);
  return given;
}

template <class T>
std::vector<T> scattered(const Indexing& on, const std::vector<T>& destination,
                         const std::vector<T>& updates, const std::vector<std::int64_t>& indices,
                         ScatterReduction reduction) {
  return read(on.gpu, on.gpu.compute(Scatter<T>{
                          .updates = on.gpu.upload<T>({std::ssize(updates)}, updates),
                          .indices = on.indices(indices),
                          .destination = on.gpu.upload<T>({std::ssize(destination)}, destination),
                          .status = on.status,
                          .reduction = reduction}));
}

TEST_CASE("Scatters match PyTorch and NumPy", "[device][indexing]") {
  check_fixtures(family, "Scatter");
}

TEST_CASE("Scatters match the mock on random cases", "[device][indexing]") {
  check_random_cases(family, [](Draws& draws) {
    const ScatterReduction reduction =
        draws.one_of(std::array{none, none, add, multiply, min, max, mean});
    return case_of(draws, draw_selection(draws), reduction);
  });
}

TEST_CASE("A scatter moves long rows in bundles", "[device][indexing]") {
  Draws draws(1);
  OperationCase given = case_of(draws, {"", {2, 64}, {{3}, {1, 2, -1}, DType::i32}, {3, 64}}, none);
  given.dtypes = {DType::f64};
  check_against_mock(family, {given});
}

TEST_CASE_METHOD(Indexing, "A scatter sums long slices in parts", "[device][indexing]") {
  constexpr std::int64_t length = 1 << 16;
  std::vector<std::int32_t> rising(4 * length);
  std::vector<std::int32_t> expected(3 * length);
  const std::vector<std::int64_t> rows{2, 0, 2, 2};
  for (std::size_t at = 0; at < rising.size(); ++at) {
    rising[at] = static_cast<std::int32_t>(at);
    expected[static_cast<std::size_t>(rows[at / length] * length) + (at % length)] += rising[at];
  }
  const Tensor<std::int32_t> sums = gpu.zeros<std::int32_t>({3, length});
  gpu.send(
      Scatter<std::int32_t>{gpu.upload({4, length}, rising), indices(rows), sums, status, 0, add});
  CHECK((read(gpu, sums) == expected));
}

TEST_CASE_METHOD(Indexing, "A floating scatter sums the parts of long slices in batches",
                 "[device][indexing]") {
  constexpr std::int64_t length = 1 << 16;
  const std::vector<std::int64_t> rows{2, 0, 2, 2};
  std::vector<double> terms(4 * length);
  std::vector<double> expected(3 * length, 1);
  for (std::size_t at = 0; at < terms.size(); ++at) {
    terms[at] = static_cast<double>(at % 251);
    expected[static_cast<std::size_t>(rows[at / length] * length) + (at % length)] += terms[at];
  }
  const auto check = [&]<class T>(T /*type*/) {
    // The two axes of a slice run on from each other.
    const Tensor<T> sums = filled<T>(gpu, {3, 2, length / 2}, 1);
    gpu.send(Scatter<T>{gpu.upload({4, 2, length / 2}, converted<T>(terms)), indices(rows), sums,
                        status, 0, add});
    CHECK((converted<double>(read(gpu, sums)) == expected));
  };
  check(float{});
  check(Half{});
}

TEST_CASE_METHOD(Indexing, "No update is lost when thousands go to one element",
                 "[device][indexing]") {
  constexpr std::int64_t count = 3000;
  std::vector<std::int64_t> at(count);
  std::vector<double> numbers(count);
  for (std::size_t which = 0; which < at.size(); ++which) {
    at[which] = static_cast<std::int64_t>(which % 3);
    numbers[which] = static_cast<double>(which);
  }
  const std::vector<float> rising = converted<float>(numbers);
  CHECK(scattered<float>(*this, {0, 0, 0}, rising, at, none) ==
        std::vector<float>{2997, 2998, 2999});
  CHECK(scattered<float>(*this, {0, 0, 0}, rising, at, max) ==
        std::vector<float>{2997, 2998, 2999});
  CHECK(scattered<double>(*this, {0, 0, 1}, numbers, at, add) ==
        std::vector<double>{1498500, 1499500, 1500501});
  // In f16, 2048 + 1 is 2048, so this needs a wider total.
  CHECK(converted<double>(scattered<Half>(*this, std::vector(3, Half(2048)),
                                          std::vector(count, Half(1)), at, add)) ==
        std::vector<double>(3, 3048));
  CHECK(scattered<std::uint8_t>(*this, {0, 1, 30}, std::vector<std::uint8_t>(count, 1), at, add) ==
        std::vector<std::uint8_t>{232, 233, 6});
  CHECK(scattered<std::int64_t>(*this, {1, 2, 3}, std::vector<std::int64_t>(count, -1), at,
                                multiply) == std::vector<std::int64_t>{1, 2, 3});
  check_none_reported();
}

TEST_CASE_METHOD(Indexing, "A scatter is exact in i64, and orders zeros by their sign",
                 "[device][indexing]") {
  using Values = std::vector<std::int64_t>;
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  CHECK(scattered<std::int64_t>(*this, {most, 1}, {1, most - 2}, {0, 1}, add) ==
        Values{-most - 1, most - 1});
  CHECK(scattered<std::int64_t>(*this, {most}, {most - 1, 0}, {0, most}, min) == Values{most - 1});
  check_reported(most, 1);
  CHECK(std::signbit(scattered<float>(*this, {0}, {-0.0F, 0}, {0, 0}, min)[0]));
  CHECK(!std::signbit(scattered<float>(*this, {-0.0F}, {0, -0.0F}, {0, 0}, max)[0]));
}

TEST_CASE_METHOD(Indexing, "A scatter reports a bad index even if a tensor is empty",
                 "[device][indexing]") {
  CHECK(scattered<float>(*this, {}, {1, 2}, {0, 0}, add).empty());
  check_reported(0, 0);
  gpu.send(Scatter<float>{gpu.zeros<float>({2, 0}), indices({1, 3}), gpu.zeros<float>({3, 0}),
                          status, 0, mean});
  check_reported(3, 3);
}

TEST_CASE_METHOD(Indexing, "A recorded scatter counts at each replay", "[device][indexing]") {
  const Tensor<std::int32_t> counts = gpu.zeros<std::int32_t>({3});
  const Tensor<std::int32_t> ones = filled<std::int32_t>(gpu, {}, 1).expand({4});
  const AnyTensor at = indices({2, 0, 2, -1});
  const auto body = [&](const Recorder& to) {
    to.send(ScatterElements<std::int32_t>{ones, at, counts, status, 0, add});
  };
  const Graph graph = gpu.record_graph(body).get().value();
  gpu.send(graph);
  gpu.send(graph);
  CHECK(read(gpu, counts) == std::vector<std::int32_t>{2, 0, 6});
}

TEST_CASE_METHOD(Indexing, "Scatters and gathers reach past 2^32 elements",
                 "[device][indexing][large]") {
  const std::int64_t rows = (std::int64_t{1} << (backend() == Backend::cuda ? 20 : 2)) + 1;
  const Tensor<std::uint8_t> table = gpu.zeros<std::uint8_t>({rows, 4096});
  const Tensor<std::uint8_t> ones = filled<std::uint8_t>(gpu, {2, 4096}, 1);
  const AnyTensor last = filled<std::int32_t>(gpu, {2}, -1);
  gpu.send(Scatter<std::uint8_t>{ones, last, table, status});
  gpu.send(Scatter<std::uint8_t>{ones, last, table, status, 0, add});
  CHECK(holds_only<std::uint8_t>(gpu, table.slice(0, rows - 1, rows), 3));
  CHECK(
      holds_only<std::uint8_t>(gpu, gpu.compute(Gather<std::uint8_t>{table, last, {}, status}), 3));
}

TEST_CASE_METHOD(Indexing, "A bad scatter is refused with its reason", "[device][indexing]") {
  const Tensor<Boolean> rows = gpu.zeros<Boolean>({2, 3});
  const Tensor<Boolean> all = gpu.zeros<Boolean>({4, 3});
  const AnyTensor two = zero_indices({2});
  refused(Scatter<Boolean>{rows, two, all}, "Scatter: status is not set");
  refused(Scatter<Boolean>{rows, two, all, status, 1},
          "updates has shape [2, 3], but must have [4, 2]");
  refused(Scatter<Boolean>{rows, two, all, status, 0, mean}, "destination holds bool");
  refused(Scatter<Boolean>{rows, two, all, status, 0, ScatterReduction{6}}, "reduction is 6");
  refused(Scatter<Boolean>{all.slice(0, 0, 2), two, all, status}, "overlaps updates");
  refused(ScatterElements<Boolean>{rows, two, all, status}, "as many axes as destination");
  refused(ScatterND<Boolean>{rows, zero_indices({3}), all, status},
          "ScatterND: indices has shape [3]");
  check_error(gpu.compute(ScatterND<Any>{.updates = rows, .indices = two}).ready().get(),
              ErrorCode::invalid_argument, "destination is not set");
}

}  // namespace
}  // namespace cuactor::test::scatter_tests

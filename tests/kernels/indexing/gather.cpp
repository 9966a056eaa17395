#include <limits>

#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/messages/ops/indexing/gather.hpp>

#include "kernels/indexing/selections.hpp"

namespace cuactor::test::gather_tests {
namespace {

Future<void> send(const Sender& sender, const Call& call) {
  const auto send_as = [&]<class R>() {
    return sender.send(R{call.tensor("x"), call.tensor("indices"), call.tensor("y"),
                         call.tensor<std::int64_t>("status"), call.integer("axis")});
  };
  if (call.is("GatherND")) {
    return send_as.operator()<GatherND<Any>>();
  }
  return call.is("Gather") ? send_as.operator()<Gather<Any>>()
                           : send_as.operator()<GatherElements<Any>>();
}

const Family family{"indexing", send};

OperationCase case_of(Draws& draws, const Selection& selection) {
  OperationCase given{.operation = "Gather" + selection.form,
                      .parameters = {{"axis", {static_cast<double>(selection.axis)}}},
                      .inputs = {{"x", random_integers(draws, selection.indexed, -20, 100)},
                                 {"indices", selection.indices}},
                      .outputs = {{"y", {selection.selected}}},
                      .dtypes = every_dtype};
  add_status(given);
  return given;
}

TEST_CASE("Gathers match NumPy", "[device][indexing]") {
  check_fixtures(family, "Gather");
}

TEST_CASE("Gathers match the mock on random cases", "[device][indexing]") {
  check_random_cases(family, [](Draws& draws) { return case_of(draws, draw_selection(draws)); });
}

TEST_CASE("A gather moves rows in chunks of every size, and in bundles", "[device][indexing]") {
  Draws draws(1);
  std::vector<OperationCase> cases;
  for (const std::int64_t size : {1, 2, 4, 8, 16, 128}) {
    cases.push_back(case_of(draws, {"", {3, size}, {{4}, {2, 3, -3, 1}, DType::i32}, {4, size}}));
    cases.back().dtypes = {size > 16 ? DType::f32 : DType::u8};
  }
  check_against_mock(family, cases);
}

TEST_CASE_METHOD(Indexing, "A gather takes long rows of elements in parts", "[device][indexing]") {
  constexpr std::int64_t length = 132;
  std::vector<std::int64_t> at(2 * length);
  std::vector<std::int32_t> expected(at.size());
  for (std::size_t which = 0; which < at.size(); ++which) {
    at[which] = static_cast<std::int64_t>(which % 5) - 2;
    expected[which] = static_cast<std::int32_t>((which / length * 3) + (((which % 5) + 1) % 3) + 1);
  }
  at[100] = 3;
  expected[100] = 0;
  const Tensor<std::int32_t> y = gpu.compute(
      GatherElements<std::int32_t>{.x = gpu.upload<std::int32_t>({2, 3}, {1, 2, 3, 4, 5, 6}),
                                   .indices = gpu.upload({2, length}, at),
                                   .status = status,
                                   .axis = 1});
  CHECK(read(gpu, y) == expected);
  check_reported(3, 3);
}

TEST_CASE_METHOD(Indexing, "A gather keeps every bit of an i64", "[device][indexing]") {
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  const Tensor<std::int64_t> x = indices({most, -most, 3});
  const Tensor<std::int64_t> y = gpu.compute(
      Gather<std::int64_t>{.x = x, .indices = indices({1, -3, most, -most - 1}), .status = status});
  CHECK(read(gpu, y) == std::vector<std::int64_t>{-most, most, 0, 0});
  check_reported(-most - 1, 3);
}

TEST_CASE_METHOD(Indexing, "A gather takes repeated inputs and the most axes",
                 "[device][indexing]") {
  const Tensor<float> x = gpu.upload<float>({2, 1}, {5, 6}).expand({1, 1, 1, 1, 1, 2, 4});
  const Tensor<float> y = gpu.compute(
      Gather<float>{.x = x, .indices = indices({1}).expand({3, 2}), .status = status, .axis = -2});
  CHECK(y.shape() == Dims{1, 1, 1, 1, 1, 3, 2, 4});
  CHECK(holds_only(gpu, y, 6.0F));
  check_none_reported();
}

TEST_CASE_METHOD(Indexing, "A gather reports a bad index even if a tensor is empty",
                 "[device][indexing]") {
  const auto gather = [&](const Dims& shape, std::int64_t index) {
    return gpu.compute(Gather<std::int32_t>{
        .x = zero_indices(shape), .indices = indices({index}), .status = status});
  };
  CHECK(holds_only(gpu, gather({0, 4}, 0), 0));
  check_reported(0, 0);
  CHECK(gather({5, 0}, 5).size() == 0);
  check_reported(5, 5);
  CHECK(gather({5, 0}, 4).size() == 0);
  check_none_reported();
}

TEST_CASE_METHOD(Indexing, "A recorded gather reads its indices at each replay",
                 "[device][indexing]") {
  const Tensor<float> table = gpu.upload<float>({3, 2}, {1, 2, 3, 4, 5, 6});
  const Tensor<std::int32_t> ids = zero_indices({1});
  Tensor<float> y;
  const auto body = [&](const Recorder& to) {
    y = to.compute(Gather<float>{.x = table, .indices = ids, .status = status});
  };
  const Graph graph = gpu.record_graph(body).get().value();
  for (const std::int32_t id : {3, 2}) {
    gpu.send(Fill<std::int32_t>{ids, id});
    gpu.send(graph);
  }
  CHECK(read(gpu, y) == std::vector<float>{5, 6});
  check_reported(3, 3);
}

TEST_CASE_METHOD(Indexing, "A bad gather is refused with its reason", "[device][indexing]") {
  const Tensor<float> x = gpu.zeros<float>({4, 3});
  const Tensor<float> y = gpu.zeros<float>({2, 3});
  const AnyTensor two = zero_indices({2});
  refused(Gather<float>{x, two, y}, "Gather: status is not set; it is where a bad index");
  refused(Gather<float>{x, two, y, index_statuses(gpu, 2)}, "status has shape [2, 2]");
  refused(Gather<float>{x, x, y, status}, "indices holds f32, but must hold i32 or i64");
  refused(Gather<Any>{x, two, zero_indices({2, 3}), status}, "y holds i32, but must hold f32");
  refused(Gather<float>{x, two, y, status, 1}, "y has shape [2, 3], but must have [4, 2]");
  refused(Gather<float>{x, two, y, status, 2}, "axis is 2");
  refused(Gather<float>{x, zero_indices(Dims::filled(8, 1)), y, status}, "would have 9 axes");
  refused(Gather<float>{x, status, y, status}, "overlaps indices");
  refused(GatherElements<float>{x, two, y, status}, "GatherElements: indices has shape [2]");
  refused(GatherElements<float>{x, zero_indices({2, 4}), y, status}, "only axis 0 may be longer");
  refused(GatherND<float>{x, zero_indices({}), y, status}, "GatherND: indices has no axes");
  refused(GatherND<float>{x, zero_indices({3}), y, status}, "with only 2 axes to index");
  refused(GatherND<float>{x, two, y, status, 1}, "batch_axes is 1");
  refused(GatherND<float>{x, zero_indices({2, 1}), y, status, 1}, "differ in a batch axis");
  check_error(Gather<float>{.x = x}.output_shape(), ErrorCode::invalid_argument,
              "Gather: indices is not set");
}

}  // namespace
}  // namespace cuactor::test::gather_tests

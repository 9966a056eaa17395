// `Model::warm_up`: what it makes up, what it prepares, and when it fails.

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/models/batching/warm_up.hpp>
#include <cuactor/models/onnx/reader.hpp>

#include "onnx/batching/batched_models.hpp"

namespace cuactor::test::warming_tests {
namespace {

std::uint64_t replays(const Device& gpu) {
  std::uint64_t count = 0;
  for (const RequestStatistics& request : gpu.statistics().requests) {
    count += request.request == "Graph" ? request.succeeded : 0;
  }
  return count;
}

// A `Model` is thorough only on a GPU, so this goes beneath it.
TEST_CASE("A thorough warm-up records each size and length, as far as there is room",
          "[batching]") {
  namespace ir = detail::ir;
  const TestDevice device({.observing = {.metrics = true}});
  const std::size_t room = GENERATE(64U, 4U);
  const ModelOptions options{
      .graph_cache_size = room,
      .batching = {.max_batch = 4, .padding = {{"length", {4, 8, 32}}}, .max_tokens = 24}};
  const auto program = std::make_shared<ir::Program>(
      device.gpu.dedicated_stream(),
      ir::read_onnx(masked_mean_model().bytes(), "the model", std::nullopt).value(), options);
  const auto model = ir::ModelBatcher::start(
                         std::make_shared<ir::Session>(program, std::map<ir::ValueId, AnyTensor>()))
                         .get()
                         .value();
  ir::warm_up(model, {}, true).get().value();
  // With 1, 2 and 4 rows of length 4, and 1, 2 and 3 rows of length 8.
  CHECK(replays(device.gpu) == std::min<std::size_t>(room, 6));
  CHECK(model->statistics().batches == 0);
}

TEST_CASE("After a warm-up, a lone run is filled up to its bucket", "[device][batching]") {
  const TestDevice device;
  const Model model = loaded(device.gpu, table_model());
  model.warm_up().get().value();
  CHECK(model.statistics().runs == 0);
  check_table_run(model, 3);
  CHECK(model.statistics().unused_rows == 1);
}

TEST_CASE("A wrong guess is no failure of a warm-up, but a wrong shape is", "[device][batching]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("x", DType::f32, {"batch", "features"});
  writer.output(writer.apply("MatMul", {"x", writer.constant(random_floats({7, 2}))}), DType::f32);
  const Model model = loaded(device.gpu, writer);
  CHECK(model.why_not_batched() == std::nullopt);
  CHECK(model.warm_up().get().has_value());
  CHECK(model.warm_up({{"x", {1, 7}}}).get().has_value());
  check_error(model.warm_up({{"x", {1, 8}}}).get(), ErrorCode::invalid_argument, "(MatMul)");
  check_error(model.warm_up({{"y", {1, 7}}}).get(), ErrorCode::invalid_argument, "no input y");
}

TEST_CASE("A warm-up fails if the model cannot answer", "[batching]") {
  const TestDevice device;
  std::atomic<bool> fails = false;
  const auto lower = [&](OperatorCall& call) {
    const AnyTensor y = call.compute(Binary<Any>{BinaryOp::add, call.input(0), call.input(0)});
    if (fails) {
      throw_at_launch(call.sender(), y.as<float>());
    }
    call.set_output(0, y);
  };
  const Model model =
      loaded(device.gpu, custom_model("Twice"),
             {.operators = {{"com.example", "Twice", lower}}, .graph_cache_size = 0});
  CHECK(model.warm_up().get().has_value());
  fails = true;
  check_error(model.warm_up().get(), ErrorCode::exception, "the model: node mine (Twice)");
}

}  // namespace
}  // namespace cuactor::test::warming_tests

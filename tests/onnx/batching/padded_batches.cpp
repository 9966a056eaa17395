// Padding: what is padded and cut back, and what is refused.

#include <string>
#include <vector>

#include "onnx/batching/batched_models.hpp"

namespace cuactor::test::padded_batches_tests {
namespace {

ModelWriter reducing_model(const std::string& type) {
  ModelWriter writer;
  writer.input("x", DType::f32, {"batch", "length"});
  writer.node(type, {"x", writer.integers({1})}, {"y"});
  writer.output("y", DType::f32);
  return writer;
}

Result<Model> load_padded(const Device& gpu, const ModelWriter& writer,
                          const std::vector<AxisPadding>& padding) {
  return Model::load(gpu, writer.bytes(), {.batching = {.padding = padding}}).get();
}

TEST_CASE("Runs of several lengths share a batch, and are cut back", "[device][batching]") {
  const TestDevice device;
  const Model model = loaded(
      device.gpu, masked_mean_model(),
      {.batching = {.max_batch = 4, .max_delay = until_full, .padding = {{.axis = "length"}}}});
  CHECK(model.statistics().runs == 0);
  check_against_single_runs(
      model, loaded_without_batches(device.gpu, masked_mean_model()),
      {masked_inputs(1, 2, 1), masked_inputs(2, 16, 2), masked_inputs(1, 17, 3),
       masked_inputs(1, 1, 4), masked_inputs(3, 31, 5)});
  CHECK(model.statistics().batches == 2);
}

TEST_CASE("A budget of tokens makes batches of long runs smaller", "[batching]") {
  const TestDevice device;
  const Model model = loaded(device.gpu, masked_mean_model(),
                             {.batching = {.max_delay = until_full,
                                           .padding = {{.axis = "length", .lengths = {8, 4}}},
                                           .max_tokens = 24}});
  std::vector<std::vector<ModelInput>> runs(6, masked_inputs(1, 3));
  runs.insert(runs.end(), 6, masked_inputs(1, 5));
  runs.insert(runs.end(), 2, masked_inputs(1, 11));
  runs.push_back(masked_inputs(1, 25));
  check_against_single_runs(model, loaded_without_batches(device.gpu, masked_mean_model()), runs);
  Integers rows_and_batches;
  for (const BatchCount& size : model.statistics().by_size) {
    rows_and_batches.push_back(static_cast<std::int64_t>(size.rows));
    rows_and_batches.push_back(static_cast<std::int64_t>(size.batches));
  }
  CHECK(rows_and_batches == Integers{1, 1, 2, 1, 3, 2, 6, 1});
}

TEST_CASE("Two axes are padded and cut, each by itself", "[device][batching]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("x", DType::f32, {"batch", "height", "width"});
  writer.output(
      writer.apply("Transpose", {writer.apply("Neg", {"x"})}, {{"perm", Integers{0, 2, 1}}}),
      DType::f32);
  const Model model = loaded(
      device.gpu, writer,
      {.batching = {
           .max_batch = 3, .max_delay = until_full, .padding = {{"height", {6}}, {"width", {6}}}}});
  check_against_single_runs(model, loaded_without_batches(device.gpu, writer),
                            {{{"x", random_floats({1, 2, 5})}},
                             {{"x", random_floats({1, 6, 3})}},
                             {{"x", random_floats({1, 4, 6})}}});
  CHECK(model.statistics().batches == 1);
}

TEST_CASE("A model that does not ignore its padding is refused at load", "[device][batching]") {
  const TestDevice device;
  for (const char* type : {"ReduceMean", "ReduceMax", "ReduceMin"}) {
    check_error(
        load_padded(device.gpu, reducing_model(type), {{"length"}}), ErrorCode::invalid_argument,
        "the model: when length is padded from 5 to 16: an element of the output y changes");
  }
  const ModelWriter maximum = reducing_model("ReduceMax");
  const Model model =
      load_padded(device.gpu, maximum, {{.axis = "length", .values = {{"x", -1e30}}}}).value();
  check_against_single_runs(model, loaded_without_batches(device.gpu, maximum),
                            {{{"x", HostArray({1, 2}, std::vector<float>{-3, -2})}}});

  ModelWriter doubled;
  doubled.input("x", DType::f32, {"batch", "length"});
  doubled.output(doubled.apply("Concat", {"x", "x"}, {{"axis", 1}}), DType::f32);
  check_error(load_padded(device.gpu, doubled, {{"length"}}), ErrorCode::invalid_argument,
              "changes from the shape [1, 10] to [1, 32]");
}

TEST_CASE("A run whose padded length the model refuses goes as it is", "[device][batching]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("x", DType::f32, {"batch", "length"});
  writer.initializer("positions", random_floats({20}));
  const std::string length = writer.apply("Shape", {"x"}, {{"start", 1}});
  writer.output(
      writer.apply("Add",
                   {"x", writer.apply("Slice", {"positions", writer.integers({0}), length})}),
      DType::f32);
  const Model model = load_padded(device.gpu, writer, {{"length"}}).value();
  check_against_single_runs(model, loaded_without_batches(device.gpu, writer),
                            {{{"x", random_floats({1, 17})}},
                             {{"x", random_floats({1, 18})}},
                             {{"x", random_floats({1, 20})}}});
  check_error(model.run({{"x", random_floats({1, 21})}}).get(), ErrorCode::invalid_argument,
              "[1, 21]");
}

TEST_CASE("Padding that no guess can check starts only with a warm-up", "[batching]") {
  const TestDevice device;
  const auto make = [](const std::string& type) {
    ModelWriter writer;
    writer.input("x", DType::f32, {"batch", "length", "features"});
    const std::string product =
        writer.apply("MatMul", {"x", writer.constant(random_floats({7, 2}))});
    writer.node(type, {product, writer.integers({1})}, {"y"});
    writer.output("y", DType::f32);
    return writer;
  };
  const std::vector<InputShape> shapes{{"x", {1, 3, 7}}};
  const Model unmasked = load_padded(device.gpu, make("ReduceMean"), {{"length"}}).value();
  check_error(unmasked.warm_up(shapes).get(), ErrorCode::invalid_argument,
              "not ignore its padding");
  check_against_single_runs(unmasked, loaded_without_batches(device.gpu, make("ReduceMean")),
                            {{{"x", random_floats({1, 3, 7})}}});

  const Model model =
      loaded(device.gpu, make("ReduceSum"),
             {.batching = {.max_batch = 2, .max_delay = until_full, .padding = {{"length"}}}});
  model.warm_up(shapes).get().value();
  check_against_single_runs(model, loaded_without_batches(device.gpu, make("ReduceSum")),
                            {{{"x", random_floats({1, 3, 7})}}, {{"x", random_floats({1, 4, 7})}}});
}

TEST_CASE("Bad options for batching are refused, with what would do", "[batching]") {
  const TestDevice device;
  const auto refuses = [&](const BatchingOptions& options, const std::string& text) {
    check_error(Model::load(device.gpu, masked_mean_model().bytes(), {.batching = options}).get(),
                ErrorCode::invalid_argument, text);
  };
  refuses({.max_batch = 0}, "the model: max_batch is 0");
  refuses({.buckets = {33}}, "buckets holds 33");
  refuses({.max_tokens = 100}, "padding names no axis");
  refuses({.padding = {{"size"}}}, "the axis size, but the axes that can be padded are length");
  refuses({.padding = {{"batch"}}}, "the axis batch, but the axes that can be padded are length");
  refuses({.padding = {{"length"}, {"length"}}}, "the axis length twice");
  refuses({.padding = {{"length", {8, 0}}}}, "the length 0");
  refuses({.padding = {{"length", {}, {{"ids", 1}}}}}, "the inputs with that axis are mask, x");

  check_error(load_padded(device.gpu, table_model(), {{"n"}}), ErrorCode::invalid_argument,
              "no input has a named axis that varies, after its first");
  ModelWriter bytes;
  bytes.input("x", DType::u8, {"batch", "length"});
  bytes.output("x", DType::u8);
  check_error(load_padded(device.gpu, bytes, {{"length", {}, {{"x", -1}}}}),
              ErrorCode::invalid_argument, "padded with -1, which is no value of u8");
}

}  // namespace
}  // namespace cuactor::test::padded_batches_tests

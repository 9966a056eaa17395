#include <chrono>
#include <stop_token>
#include <string>
#include <vector>

#include "onnx/small_models.hpp"
#include "support/growth.hpp"

namespace cuactor::test::control_flow_tests {
namespace {

using namespace std::chrono_literals;

HostArray scalar_of(std::int64_t value) {
  return {{}, Integers{value}};
}

HostArray truth_of(bool value) {
  return {{}, std::vector{Boolean(value)}};
}

/// The body of a `Loop`, with its first two inputs. The names end in `suffix`.
GraphWriter loop_body(const std::string& suffix = "") {
  GraphWriter body;
  for (const char* name : {"i", "on", "carried"}) {
    body.input(name + suffix);
  }
  return body;
}

/// Adds `i * step` to `start` for each i below `count`, and gives the sum and all partial sums.
ModelWriter summing_model(const std::string& count = "count") {
  ModelWriter writer;
  writer.input("count", DType::i64, {});
  writer.input("step", DType::i64, {"n"});
  GraphWriter body = loop_body();
  body.node("Add", {"carried", body.apply("Mul", {"i", "step"})}, {"next"});
  for (const char* name : {"on", "next", "next"}) {
    body.output(name);
  }
  writer.node("Loop", {count, "", "step"}, {"sum", "sums"}, {}, {.graphs = {{"body", &body}}});
  writer.output("sum", DType::i64);
  writer.output("sums", DType::i64);
  return writer;
}

std::vector<ModelInput> summing_inputs(std::int64_t count) {
  return {{"count", scalar_of(count)}, {"step", integer_list({1, 10})}};
}

TEST_CASE("A loop carries, captures and stacks values", "[device][control]") {
  const TestDevice device;
  const Model model = loaded(device.gpu, summing_model());
  for (const std::int64_t count : {3, 0, -1, 1, 100}) {
    Integers sum{1, 10};
    Integers sums;
    for (std::int64_t i = 0; i < count; ++i) {
      sum = {sum[0] + i, sum[1] + (10 * i)};
      sums.insert(sums.end(), sum.begin(), sum.end());
    }
    const ModelOutputs outputs = model.run(summing_inputs(count)).get().value();
    CHECK(outputs["sum"].to_integers() == sum);
    CHECK(outputs["sums"].shape() == Dims{std::ssize(sums) / 2, 2});
    CHECK(outputs["sums"].dtype() == DType::i64);
    CHECK(outputs["sums"].to_integers() == sums);
  }
  CHECK(model.profile(summing_inputs(20)).get().value().size() <= 2);
}

TEST_CASE("Scan outputs take linear time", "[control]") {
  const TestDevice device;
  const Model model = loaded(device.gpu, summing_model());
  check_linear(100, [&](std::int64_t count) { model.run(summing_inputs(count)).get().value(); });
}

TEST_CASE("A loop ends on its body's condition, and what it carries may grow",
          "[device][control]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("go", dtype_of<Boolean>, {});
  writer.input("x", DType::i64, {"n"});
  GraphWriter body = loop_body();
  body.node("Concat", {"carried", "x"}, {"longer"}, {{"axis", 0}});
  const std::string total = body.apply("ReduceSum", {"longer"}, {{"keepdims", 0}});
  body.output(body.apply("Less", {total, body.constant(scalar_of(10))}));
  body.output("longer");
  writer.node("Loop", {"", "go", "x"}, {"y"}, {}, {.graphs = {{"body", &body}}});
  writer.output("y", DType::i64);
  const Model model = loaded(device.gpu, writer);
  for (const bool go : {true, false, true, true}) {
    const auto outputs = model.run({{"go", truth_of(go)}, {"x", integer_list({3})}}).get();
    CHECK(outputs.value()[0].to_integers() == Integers(go ? 4 : 1, 3));
  }
}

TEST_CASE("Loops and branches nest, and a branch can be cut itself", "[device][control]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("count", DType::i64, {});
  writer.input("x", DType::i64, {1});

  GraphWriter inner = loop_body("2");
  inner.node("Add", {"carried2", "x"}, {"more"});
  inner.output("on2");
  inner.output("more");
  GraphWriter looping;
  looping.node("Loop", {"i", "", "carried"}, {"looped"}, {}, {.graphs = {{"body", &inner}}});
  looping.output("looped");
  GraphWriter negating;
  negating.node("Neg", {"carried"}, {"negated"});
  negating.output("negated");

  GraphWriter outer = loop_body();
  outer.node("Greater", {"i", writer.constant(scalar_of(1))}, {"late"});
  outer.node("If", {"late"}, {"chosen"}, {},
             {.graphs = {{"then_branch", &looping}, {"else_branch", &negating}}});
  outer.output("on");
  outer.output("chosen");
  outer.output("chosen");
  writer.node("Loop", {"count", "", "x"}, {"", "all"}, {}, {.graphs = {{"body", &outer}}});
  writer.output("all", DType::i64);
  const Model model = loaded(device.gpu, writer);
  const auto run = [&](std::int64_t count) {
    return model.run({{"count", scalar_of(count)}, {"x", integer_list({2})}}).get();
  };
  CHECK(run(5).value()[0].to_integers() == Integers{-2, 2, 6, 12, 20});
  check_error(run(0), ErrorCode::unsupported, "does not give the type of scan output 0");
}

/// Running sums along the columns of `x`, and the elements of `w` times those.
ModelWriter scanning_model(Attributes attributes) {
  ModelWriter writer(9);
  writer.input("x", DType::i64, {2, "n"});
  writer.input("w", DType::i64, {"m"});
  writer.initializer("zeros", integer_list({0, 0}));
  GraphWriter body;
  for (const char* name : {"state", "column", "factor"}) {
    body.input(name);
  }
  body.node("Add", {"state", "column"}, {"sum"});
  body.node("Mul", {"sum", "factor"}, {"scaled"});
  for (const char* name : {"sum", "sum", "scaled"}) {
    body.output(name);
  }
  attributes.set("num_scan_inputs", 2);
  const ValueNames outputs{"last", "sums", "products"};
  writer.node("Scan", {"zeros", "x", "w"}, outputs, attributes, {.graphs = {{"body", &body}}});
  for (const std::string& name : outputs) {
    writer.output(name, DType::i64);
  }
  return writer;
}

TEST_CASE("A scan follows its axes and directions", "[device][control]") {
  const TestDevice device;
  const Model model =
      loaded(device.gpu, scanning_model({{"scan_input_axes", Integers{-1, 0}},
                                         {"scan_input_directions", Integers{0, 1}},
                                         {"scan_output_axes", Integers{1, 0}},
                                         {"scan_output_directions", Integers{0, 1}}}));
  const HostArray x({2, 3}, Integers{1, 2, 3, 4, 5, 6});
  const ModelOutputs outputs =
      model.run({{"x", x}, {"w", integer_list({1, 10, 100})}}).get().value();
  CHECK(outputs["last"].to_integers() == Integers{6, 15});
  CHECK(outputs["sums"].to_integers() == Integers{1, 3, 6, 4, 9, 15});
  CHECK(outputs["products"].to_integers() == Integers{6, 15, 30, 90, 100, 400});

  const ModelOutputs none =
      model.run({{"x", HostArray({2, 0}, Integers{})}, {"w", integer_list({})}}).get().value();
  CHECK(none["last"].to_integers() == Integers{0, 0});
  CHECK(none["sums"].shape() == Dims{2, 0});
  CHECK(none["products"].shape() == Dims{0, 2});
  check_error(model.run({{"x", x}, {"w", integer_list({1})}}).get(), ErrorCode::invalid_argument,
              "(Scan): scan input 1 has length 1, but the first has 3");
}

TEST_CASE("A loop or scan that breaks the rules is refused", "[control]") {
  const TestDevice device;
  const auto refuses = [&](const ModelWriter& writer, const char* text) {
    check_error(Model::load(device.gpu, writer.bytes()).get(), ErrorCode::invalid_argument, text);
  };
  refuses(scanning_model({{"scan_input_axes", Integers{1}}}), "scan_input_axes has 1 values");
  refuses(scanning_model({{"scan_output_directions", Integers{0, 2}}}), "a direction is 0 or 1");

  ModelWriter writer;
  writer.input("x", DType::i64, {1});
  GraphWriter body = loop_body();
  body.node("Concat", {"carried", "x"}, {"longer"}, {{"axis", 0}});
  for (const char* name : {"on", "longer", "longer"}) {
    body.output(name);
  }
  writer.output("y", DType::i64);
  ModelWriter too_many = writer;
  too_many.node("Loop", {"x", "", "x", "x"}, {"", "y"}, {}, {.graphs = {{"body", &body}}});
  refuses(too_many, "body has 3 inputs and 3 outputs, but must have 4");
  writer.node("Loop", {"x", "", "x"}, {"", "y"}, {}, {.graphs = {{"body", &body}}});
  check_error(loaded(device.gpu, writer).run({{"x", integer_list({2})}}).get(),
              ErrorCode::invalid_argument, "is i64 [3] in iteration 1, but was i64 [2] before");
}

TEST_CASE("A deadline, a stop or shutdown ends an endless loop", "[device][control]") {
  TestDevice device;
  const Model model = loaded(device.gpu, summing_model(""));
  const auto deadline = std::chrono::steady_clock::now() + 30ms;
  check_error(model.run(summing_inputs(0), {.deadline = deadline}).get(),
              ErrorCode::deadline_exceeded);
  std::stop_source stop;
  const Future<ModelOutputs> stopped = model.run(summing_inputs(0), {.stop = stop.get_token()});
  const Future<ModelOutputs> endless = model.run(summing_inputs(0));
  CHECK(!stopped.wait_for(moment));
  stop.request_stop();
  check_error(stopped.get(), ErrorCode::cancelled);
  device.runtime.shutdown({.drain = false});
  check_error(endless.get(), ErrorCode::shut_down);
}

}  // namespace
}  // namespace cuactor::test::control_flow_tests

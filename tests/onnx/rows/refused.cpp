#include <functional>
#include <string>
#include <vector>

#include <cuactor/messages/ops/random/random_fill.hpp>

#include "onnx/rows/row_checks.hpp"

namespace cuactor::test::rows::refused_tests {
namespace {

using Integers = std::vector<std::int64_t>;

void check_reason(const std::optional<std::string>& reason, const std::string& part) {
  CAPTURE(reason.value_or("it is proved"), part);
  CHECK(reason.value_or("").find(part) != std::string::npos);
}

class Refused {
 public:
  /// `build` gives the name of the output.
  void operator()(const std::string& reason, const std::function<std::string(RowModel&)>& build,
                  const Dims& shape = {3, 3, 3}, std::int64_t opset = 23) const {
    RowModel model(opset);
    model.output(build(model), DType::f32);
    check_reason(verdict(device_.gpu, model, {shape}), reason);
  }

 private:
  TestDevice device_;
};

std::optional<std::string> quick_verdict(const Device& gpu, const ModelWriter& writer) {
  const detail::ir::Program program(
      gpu.dedicated_stream(),
      detail::ir::read_onnx(writer.bytes(), "the model", std::nullopt).value(), {});
  return why_file_has_no_rows(program.file());
}

TEST_CASE("Work across the batch axis is refused, with the node's name", "[rows]") {
  const Refused refused;
  const Attributes first{{"axis", 0}};
  refused("node pool (ReduceMean) reduces across the batch axis", [](RowModel& m) {
    return m.apply("Sub",
                   {"x", m.apply("ReduceMean", {"x", m.integers({0})}, {}, {.name = "pool"})});
  });
  refused("(ReduceMax) reduces",
          [](RowModel& m) { return m.apply("Div", {"x", m.apply("ReduceMax", {"x"})}); });
  refused("(ArgMax) reduces", [](RowModel& m) { return m.apply("ArgMax", {"x"}); });
  refused("(Softmax) normalizes", [&](RowModel& m) { return m.apply("Softmax", {"x"}, first); });
  refused(
      "(Softmax) normalizes",
      [](RowModel& m) { return m.apply("Softmax", {m.transpose("x", {1, 2, 0})}); }, {3, 3, 3}, 11);
  refused("(LayerNormalization) normalizes",
          [&](RowModel& m) { return m.apply("LayerNormalization", {"x", m.weights({3})}, first); });
  refused("(MeanVarianceNormalization) normalizes",
          [](RowModel& m) { return m.apply("MeanVarianceNormalization", {"x"}); }, {3, 3, 3, 3});
  refused("(InstanceNormalization) normalizes", [](RowModel& m) {
    return m.apply("InstanceNormalization",
                   {m.transpose("x", {1, 2, 0}), m.weights({3}), m.weights({3})});
  });
  refused("(CumSum) accumulates",
          [](RowModel& m) { return m.apply("CumSum", {"x", m.integer(0)}); });
  refused("(TopK) sorts", [&](RowModel& m) {
    m.node("TopK", {"x", m.integers({1})}, {"values", "places"}, first);
    return "values";
  });
  refused("(Trilu) works across", [](RowModel& m) { return m.apply("Trilu", {"x"}); }, {3, 3});
  refused("(Slice) slices the batch axis",
          [](RowModel& m) { return m.apply("Slice", {"x", m.integers({0}), m.integers({1})}); });
  refused("(Slice) reverses the batch axis", [](RowModel& m) {
    return m.apply("Slice",
                   {"x", m.integers({-1}), m.integers({-99}), m.integers({0}), m.integers({-1})});
  });
  refused("(Pad) pads the batch axis",
          [](RowModel& m) { return m.apply("Pad", {"x", m.integers({1, 0, 0, -1, 0, 0})}); });
  refused("(Concat) joins tensors along", [](RowModel& m) { return m.concat({"x", "x"}, 0); });
  refused("(Split) splits", [](RowModel& m) {
    m.node("Split", {m.reshape("x", {-1})}, {"a", "b", "c"}, {{"num_outputs", 3}});
    return "a";
  });
  refused("(Resize) resamples", [](RowModel& m) {
    return m.apply("Resize", {"x", "", m.constant(HostArray({3}, std::vector{1.3F, 1.0F, 1.0F}))});
  });
  refused("(RNN) carries its state", [](RowModel& m) {
    return m.apply("RNN", {"x", m.weights({1, 2, 3}), m.weights({1, 2, 2})});
  });
  refused("(MatMul) combines each row with other rows",
          [](RowModel& m) { return m.apply("MatMul", {"x", m.apply("Transpose", {"x"})}); },
          {3, 3});
  refused("(MatMul) sums across",
          [](RowModel& m) { return m.apply("MatMul", {m.apply("Transpose", {"x"}), "x"}); },
          {3, 3});
  refused("(Conv) applies all of x to each row",
          [](RowModel& m) { return m.apply("Conv", {"x", "x"}); });
  refused("(BatchNormalization) is in training mode", [](RowModel& m) {
    const std::string each = m.weights({3});
    return m.apply("BatchNormalization", {"x", each, each, each, each}, {{"training_mode", 1}});
  });
  refused("(MaxPool) gives indices", [](RowModel& m) {
    m.node("MaxPool", {"x"}, {"values", "places"}, {{"kernel_shape", Integers{2}}});
    return "places";
  });
}

TEST_CASE("A result may depend neither on the batch size nor on a row's place", "[rows]") {
  const Refused refused;
  const std::string depends = "depends on the batch size";
  refused(depends, [](RowModel& m) { return m.apply("Div", {"x", m.as_f32(m.batch_size())}); });
  refused(depends,
          [](RowModel& m) { return m.apply("Add", {"x", m.as_f32(m.row_numbers({-1, 1, 1}))}); });
  refused(depends, [](RowModel& m) { return m.row_numbers({-1}); });
  refused(depends, [](RowModel& m) {
    return m.apply("Slice",
                   {"x", m.integers({0}), m.reshape(m.batch_size(), {1}), m.integers({1})});
  });
  const auto add_numbers = [](RowModel& m) {
    return m.apply(
        "Add",
        {"x", m.as_f32(m.apply("Expand", {m.row_numbers({-1, 1}), m.apply("Shape", {"x"})}))});
  };
  refused(depends, add_numbers, {3, 2000});
  refused("too large to check", add_numbers, {3, 1 << 30});
  refused("according to its place in the batch",
          [](RowModel& m) { return m.apply("Add", {"x", m.weights({3, 1, 1})}); });
  refused("(GatherElements) applies", [](RowModel& m) {
    return m.apply("GatherElements", {m.weights({8, 3, 3}), m.bits("x")}, {{"axis", 1}});
  });
  refused("(ScatterElements) applies", [](RowModel& m) {
    return m.apply("ScatterElements", {"x", m.bits(m.weights({1, 1, 3})), m.weights({1, 1, 3})},
                   {{"axis", 1}});
  });
  // Its shapes alone would say that the rows have moved to the second axis.
  refused("(Expand) broadcasts along",
          [](RowModel& m) {
            return m.apply(
                "Transpose",
                {m.apply("Expand",
                         {"x", m.concat({m.integers({3}), m.reshape(m.batch_size(), {1})}, 0)})});
          },
          {3, 1});
}

TEST_CASE("A reshape must keep each row's elements together", "[rows]") {
  const Refused refused;
  refused("(Reshape) moves elements from one row to another", [](RowModel& m) {
    return m.apply("Reshape", {m.transpose("x", {1, 0, 2}), m.apply("Shape", {"x"})});
  });
  refused("(Add) combines each row with other rows", [](RowModel& m) {
    return m.apply("Add",
                   {m.reshape("x", {-1, 3}), m.reshape(m.transpose("x", {1, 0, 2}), {-1, 3})});
  });
  refused("(Squeeze) gives shape [3, 3, 3] for 3 rows but [3, 3] for one",
          [](RowModel& m) { return m.apply("Squeeze", {"x"}); });
}

TEST_CASE("An index must not be able to leave its row", "[rows]") {
  const Refused refused;
  const auto gather_at = [](RowModel& m, const std::string& offsets) {
    const std::string starts = m.apply("Mul", {m.row_numbers({-1, 1}), m.integer(3)});
    return m.apply("Gather", {m.reshape("x", {-1}), m.apply("Add", {starts, offsets})});
  };
  const std::string across = "(Gather) gathers across the batch axis";
  refused(across, [](RowModel& m) { return m.apply("Gather", {"x", m.integer(0)}); });
  refused(across, [&](RowModel& m) { return gather_at(m, m.integer(-1)); }, {3, 3});
  refused(across, [](RowModel& m) {
    return m.apply("Gather", {"x", m.apply("Sub", {m.integer(-1), m.row_numbers({-1})})});
  });
  refused("(Gather) indexes the batch axis with data",
          [](RowModel& m) { return m.apply("Gather", {m.reshape("x", {-1}), m.bits("x")}); });
  refused("(Add) uses", [&](RowModel& m) { return gather_at(m, m.bits("x")); }, {3, 3});
  refused("(GatherND) gathers across", [](RowModel& m) {
    return m.apply("GatherND",
                   {"x", m.concat({m.row_numbers({-1, 1}), m.row_numbers({-1, 1})}, 1)});
  });
  refused("(GatherElements) gathers across",
          [](RowModel& m) { return m.apply("GatherElements", {"x", m.bits("x")}); });
  refused("(ScatterND) scatters across", [](RowModel& m) {
    return m.apply("ScatterND", {"x", m.integers({0}), m.weights({3, 3})});
  });
}

TEST_CASE("An output must have the rows as its first axis", "[rows]") {
  const Refused refused;
  const std::string reason = "is not the rows";
  refused(reason, [](RowModel& m) { return m.transpose("x", {1, 0, 2}); });
  refused(reason, [](RowModel& m) { return m.reshape("x", {-1, 3}); });
  refused(reason, [](RowModel& m) { return m.weights({3, 3}); });
}

TEST_CASE(
    "A node that takes only some numbers of rows is a reason, and one that takes none is an error",
    "[rows]") {
  const Refused refused;
  refused("it cannot run 3 rows at once: node", [](RowModel& m) { return m.reshape("x", {1, 9}); });
  refused("it cannot run one row alone: node", [](RowModel& m) { return m.reshape("x", {3, 9}); });
  const TestDevice device;
  RowModel model;
  model.output(model.reshape("x", {7}), DType::f32);
  CHECK_THROWS_AS(verdict(device.gpu, model, {{3, 3}}), Exception);
}

TEST_CASE("Control flow that the batch steers is refused", "[rows]") {
  const Refused refused;
  GraphWriter branch;
  branch.output("x");
  const NodeExtras both{.graphs = {{"then_branch", &branch}, {"else_branch", &branch}}};
  refused("(If) chooses its branch by the batch size", [&](RowModel& m) {
    return m.apply("If", {m.apply("Equal", {m.batch_size(), m.integer(1)})}, {}, both);
  });
  refused("(If) would choose one branch",
          [&](RowModel& m) { return m.apply("If", {m.apply("IsNaN", {"x"})}, {}, both); }, {3});
  refused("(Loop) runs a loop", [](RowModel& m) {
    GraphWriter body;
    body.input("step");
    body.input("goes_on");
    body.output("goes_on");
    body.output("x");
    return m.apply("Loop", {m.integer(2), ""}, {}, {.graphs = {{"body", &body}}});
  });
  refused("(Reshape) is steered by",
          [](RowModel& m) { return m.apply("Reshape", {"x", m.bits("x")}); }, {3});
}

TEST_CASE("Some files are refused without any shapes", "[rows]") {
  const TestDevice device;
  const auto with_input = [&](const std::vector<AxisSpec>& axes) {
    RowModel model;
    model.input("other", DType::f32, axes);
    model.output(model.apply("Add", {"x", "other"}), DType::f32);
    return quick_verdict(device.gpu, model);
  };
  check_reason(with_input({}), "the input other: f32 [] is a scalar");
  check_reason(with_input({1, "n"}), "the input other: f32 [1, n] has a fixed first size");
  CHECK_FALSE(with_input({"n", 1}));

  const auto with_node = [&](const std::string& type, const ValueNames& outputs, bool on_data) {
    RowModel model;
    model.node(type, {on_data ? "x" : model.as_f32(model.apply("Shape", {"x"}))}, outputs);
    model.output(outputs[0], DType::f32);
    return quick_verdict(device.gpu, model);
  };
  check_reason(with_node("DynamicQuantizeLinear", {"y", "scale", "zero"}, true),
               "takes its scale from the whole batch");
  check_reason(with_node("NonZero", {"y"}, true), "(NonZero) gives a result whose size depends");
  check_reason(with_node("RandomNormalLike", {"y"}, false), "draws random numbers");
  CHECK_FALSE(with_node("NonZero", {"y"}, false));
}

TEST_CASE("Inputs with different first sizes have no rows in common", "[rows]") {
  const TestDevice device;
  RowModel model;
  model.input("other", DType::f32);
  model.output(model.apply("Add", {"x", "other"}), DType::f32);
  check_reason(verdict(device.gpu, model, {{3, 2}, {2}}), "no rows in common");
  check_reason(verdict(device.gpu, model, {{3, 3}, {3}}),
               "(Add) combines each row with other rows");
}

TEST_CASE("A custom operator is taken at its word, even in place of a built-in one", "[rows]") {
  const TestDevice device;
  const auto with_own_relu = [&](const std::function<std::string(RowModel&)>& build,
                                 bool is_declared) {
    RowModel model;
    model.output(build(model), DType::f32);
    const CustomOperator own{
        .type = "Relu",
        .lower =
            [](OperatorCall& call) { call.set_output(0, call.compute(Copy<Any>{call.input(0)})); },
        .has_independent_rows = is_declared};
    return verdict(device.gpu, model, {{3, 3}}, {.operators = {own}});
  };
  const auto on_data = [](RowModel& m) { return m.apply("Relu", {"x"}); };
  CHECK_FALSE(with_own_relu(on_data, true));
  check_reason(with_own_relu(on_data, false), "(Relu) does not declare has_independent_rows");
  CHECK_FALSE(with_own_relu(
      [](RowModel& m) { return m.apply("Add", {"x", m.apply("Relu", {m.weights({3})})}); }, false));
  check_reason(
      with_own_relu([](RowModel& m) { return m.apply("Relu", {m.apply("Transpose", {"x"})}); },
                    true),
      "does not keep its first axis as the batch axis");
}

TEST_CASE("Callers do not share the random numbers of a custom operator", "[rows]") {
  const TestDevice device;
  RowModel model;
  model.output(model.apply("Add", {"x", model.apply("Noise", {})}), DType::f32);
  const auto draw = [](OperatorCall& call) {
    call.set_output(0, call.compute(RandomFill<Any>{.shape = {3}, .offset = call.random_offset()},
                                    {.dtype = DType::f32}));
  };
  check_reason(
      verdict(device.gpu, model, {{3, 3}}, {.operators = {{.type = "Noise", .lower = draw}}}),
      "(Noise) draws random numbers");
}

}  // namespace
}  // namespace cuactor::test::rows::refused_tests

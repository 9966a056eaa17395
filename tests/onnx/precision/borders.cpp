// What runs narrow, and where the casts are.

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include <cuactor/models/onnx/reader.hpp>
#include <cuactor/models/operators/table.hpp>
#include <cuactor/models/precision/precision.hpp>

#include "onnx/precision/narrow_checks.hpp"

namespace cuactor::test::borders_tests {
namespace {

using namespace formulas;
namespace ir = detail::ir;

TEST_CASE("A network is cast only where it starts and ends", "[device][precision]") {
  const DType dtype = GENERATE(DType::f16, DType::bf16);
  const auto narrow = [&](const std::string& type) {
    return type + " " + std::string(to_string(dtype));
  };
  Formula f;
  SECTION("convolutions") {
    const Term x = f.input({1, 16, 4, 4});
    const auto conv = [&] { return f.apply("Conv", {x, f.weight({8, 16, 3, 3}), f.weight({8})}); };
    const Term pooled = f.apply("GlobalAveragePool", {f.apply("Relu", {conv() + conv()})});
    CHECK(narrowed_steps(dense(f.apply("Flatten", {pooled})), dtype) ==
          StepTypes{narrow("Cast"), narrow("Conv"), narrow("Conv"), narrow("GlobalAveragePool"),
                    narrow("MatMul"), "Cast f32"});
  }
  SECTION("an embedding that is also the last layer") {
    const Term table = f.weight({200, 8});
    const Term x =
        f.apply("Gather", {table, f.input(HostArray({2}, std::vector<std::int64_t>{7, 199}))});
    const Term normalized = f.apply("LayerNormalization", {x + dense(x) * 0.5, f.weight({8})});
    CHECK(narrowed_steps(f.apply("MatMul", {normalized, f.transpose(table, {1, 0})}), dtype) ==
          StepTypes{narrow("Gather"), narrow("MatMul"), narrow("ResidualLayerNorm"),
                    narrow("MatMul"), "Cast f32"});
  }
  SECTION("views of one value share its cast") {
    const Term x = f.input({16});
    CHECK(narrowed_steps(dense(f.reshape(x, {2, 8})) - dense(f.reshape(x, {2, 1, 8})), dtype) ==
          StepTypes{narrow("Cast"), narrow("MatMul"), narrow("MatMul"), narrow("Sub"), "Cast f32"});
  }
}

TEST_CASE("Values keep the file's dtype from one segment to the next", "[device][precision]") {
  Formula f;
  const Term rows = f.input(HostArray({3}, std::vector<std::int64_t>{2, 1, 4}));
  const Term x = f.apply("Expand", {dense(f.input({1, 8})), rows + rows});
  CHECK(narrowed_steps(dense(f.apply("Slice", {x, f.integers({0}), f.integers({1})}))).size() > 2);
}

TEST_CASE("A custom operator is given f32, whatever its name", "[precision]") {
  const auto lower = [](OperatorCall& call) {
    if (call.dtype(0) != DType::f32) {
      throw Exception(Error{ErrorCode::invalid_argument, "not f32"});
    }
    call.set_output(0, call.compute(Copy<Any>{call.input(0)}));
  };
  Formula f;
  const Term y = f.apply("Relu", {dense(f.input({2, 8}))});
  CHECK(narrowed_steps(y, DType::f16, {.operators = {{.type = "Relu", .lower = lower}}}) ==
        StepTypes{"Cast f16", "MatMul f16", "Cast f32", "Relu f32"});
}

TEST_CASE("Only weights that fit, and that nothing needs in f32, are loaded narrow",
          "[precision]") {
  ModelWriter writer;
  writer.input("x", DType::f32);
  for (const char* name : {"plain", "transposed", "table", "angles", "added", "given"}) {
    writer.initializer(name, random_floats({40, 40}));
  }
  writer.initializer("huge", HostArray({40, 40}, std::vector<float>(1600, 1e5F)));
  writer.initializer("tiny", HostArray({40, 40}, std::vector<float>(1600, 1e-7F)));
  const auto times = [&](const std::string& w) { return writer.apply("MatMul", {"x", w}); };
  const std::string shape = writer.apply("Shape", {times("plain")});
  writer.output(writer.apply("Sum", {writer.apply("Reshape", {"x", shape}),
                                     times(writer.apply("Transpose", {"transposed"})),
                                     writer.apply("Gather", {"table", shape}),
                                     writer.apply("Sin", {times("angles")}), times("added"),
                                     "added", times("given"), times("huge"), times("tiny")}),
                DType::f32);
  writer.output("given", DType::f32);

  ir::ModelFile file = ir::read_onnx(writer.bytes(), "the model", std::nullopt).value();
  const ir::CustomOperators custom({});
  ir::bind_operators(file, custom).value();
  const auto narrow_names = [&](DType dtype) {
    const ir::PrecisionPlan plan = ir::plan_precision(file, dtype).value();
    std::set<std::string> names;
    for (const ir::ValueId id : plan.narrow_weights) {
      names.insert(file.value_names[id]);
    }
    return names;
  };
  CHECK(narrow_names(DType::f32).empty());
  CHECK(narrow_names(DType::f16) == std::set<std::string>{"plain", "table", "transposed"});
  CHECK(narrow_names(DType::bf16) ==
        std::set<std::string>{"huge", "plain", "table", "tiny", "transposed"});
  check_error(ir::plan_precision(file, DType::i8), ErrorCode::invalid_argument, "dtype is i8");
}

}  // namespace
}  // namespace cuactor::test::borders_tests

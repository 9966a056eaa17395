// Inlining a model's local functions.

#include "onnx/reader/reading.hpp"

namespace cuactor::test::reader_functions_tests {

using namespace reading;

/// A model with the input x, whose node `call` calls the function F.
ModelWriter calling(const FunctionWriter& function, const ValueNames& inputs = {"x"},
                    const ValueNames& outputs = {"y"}, const Attributes& attributes = {}) {
  ModelWriter model;
  model.import_opset("local", 1);
  model.function(function);
  model.input("x", DType::f32);
  model.node("F", inputs, outputs, attributes, {.name = "call", .domain = "local"});
  return model;
}

Strings inlined(const ModelWriter& writer) {
  const ModelFile model = read_valid(writer);
  return lines_of(model, model.graph);
}

TEST_CASE("each call of a function gets its nodes, with values of its own", "[reader]") {
  FunctionWriter function("local", "F", {"a"}, {"b"});
  function.node("Mul", {"x", "a"}, {"b"}, {}, {.name = "mul"});
  function.node("Neg", {"a"}, {"x"});
  ModelWriter writer = calling(function);
  writer.node("F", {"y"}, {"z"}, {}, {.domain = "local"});
  const ModelFile model = read_valid(writer);
  REQUIRE(lines_of(model, model.graph) ==
          Strings{"Neg x > call/x", "Mul call/x x > y", "Neg y > z/x", "Mul z/x y > z"});
  CHECK(model.graph.nodes[1].names == Strings{"call/mul"});
}

TEST_CASE("a call may leave out inputs and outputs, but add none", "[reader]") {
  FunctionWriter function("local", "F", {"a", "b", "c"}, {"d", "e", "f"});
  function.node("Op", {"a", "b", "c"}, {"d", "e", "f"});
  CHECK(inlined(calling(function, {"", "x"}, {"", "y"})) == Strings{"Op - x - > call/d y call/f"});
  check_rejected(calling(function, {"x", "x", "x", "x"}),
                 "node call (F) has 4 inputs and 1 outputs, but its function has 3 and 3");
  check_rejected(calling(function, {}, {"p", "q", "r", "s"}), "has 0 inputs and 4 outputs");
}

TEST_CASE("a function's output may be an input, a constant, or listed twice", "[reader]") {
  FunctionWriter function("local", "F", {"a"}, {"a", "b", "b", "c"});
  function.node("Neg", {"a"}, {"b"});
  function.node("Constant", {}, {"c"}, {{"value_int", 3}});
  const ModelFile model = read_valid(calling(function, {"x"}, {"p", "q", "r", "s"}));
  CHECK(lines_of(model, model.graph) == Strings{"Neg x > q", "Identity x > p", "Identity q > r"});
  CHECK(reals_of(initializer_named(model, "s")) == std::vector<double>{3});

  check_rejected(calling(function, {"p"}, {"p"}), "the graph has a cycle: node call (Identity)");
  check_rejected(calling(function, {}, {"p"}), "its function does not define the output 'a'");
}

TEST_CASE("a function sees none of its caller's names", "[reader]") {
  FunctionWriter function("local", "F", {"a"}, {"b"});
  function.node("Neg", {"x"}, {"b"});
  check_rejected(calling(function), "node call/b (Neg) reads x, which is not defined");
}

TEST_CASE("an attribute comes from the call, or else from the default, or is left out",
          "[reader]") {
  FunctionWriter inner("local", "G", {}, {}, {{"p", 10}, {"q", 20}, {"r", 30}});
  inner.node("Op", {}, {}, {{"fixed", 1}},
             {.references = {{"a", "p"}, {"b", "q"}, {"c", "r"}, {"d", "s"}}});
  FunctionWriter outer("local", "F", {"a"}, {"b"}, {{"given", 2}, {"defaulted", 3}});
  outer.node(
      "G", {}, {}, {},
      {.domain = "local", .references = {{"p", "given"}, {"q", "defaulted"}, {"r", "absent"}}});
  outer.node("Constant", {}, {"b"}, {}, {.references = {{"value_int", "given"}}});
  ModelWriter writer = calling(outer, {"x"}, {"y"}, {{"given", 4}});
  writer.function(inner);
  const ModelFile model = read_valid(writer);
  const Attributes& attributes = model.graph.nodes.at(0).attributes;
  CHECK(attributes.integer("fixed") == 1);
  CHECK(attributes.integer("a") == 4);
  CHECK(attributes.integer("b") == 3);
  CHECK(attributes.integer("c") == 30);
  CHECK_FALSE(attributes.has("d"));
  CHECK(reals_of(initializer_named(model, "y")) == std::vector<double>{4});

  writer.node("Op", {}, {}, {}, {.references = {{"a", "p"}}});
  check_rejected(writer, "the attribute a of node Op (Op) refers to p, but is in no function");
}

TEST_CASE("a function has opsets of its own, and the model's for other domains", "[reader]") {
  FunctionWriter function("local", "F", {"a"}, {"b"});
  function.import_opset("ai.onnx", 18);
  function.node("Neg", {"a"}, {"b"});
  function.node("Other", {}, {}, {}, {.domain = "local"});
  ModelWriter writer = calling(function);
  writer.apply("Neg", {"y"});
  const std::vector<Node> nodes = read_valid(writer).graph.nodes;
  REQUIRE(nodes.size() == 3);
  CHECK(nodes[0].opset == 18);
  CHECK(nodes[1].opset == 1);
  CHECK(nodes[2].opset == 20);
}

TEST_CASE("an overload chooses among functions of one name", "[reader]") {
  FunctionWriter plain("local", "F", {"a"}, {"b"});
  FunctionWriter other = plain;
  plain.node("Neg", {"a"}, {"b"});
  other.node("Abs", {"a"}, {"b"});
  other.append(bytes_field(FunctionField::overload, "other"));
  ModelWriter model = calling(plain);
  model.function(other);
  model.node("F", {"y"}, {"z"}, {}, {.domain = "local", .overload = "other"});
  CHECK(inlined(model) == Strings{"Neg x > y", "Abs y > z"});
  SECTION("one that is missing") {
    model.node("F", {}, {}, {}, {.domain = "local", .overload = "third"});
    check_rejected(model, "calls the overload third, which is not defined");
  }
  SECTION("one that is repeated") {
    model.function(other);
    check_rejected(model, "the function F is defined twice");
  }
}

TEST_CASE("a subgraph in a function sees that function, and one passed to it sees the caller",
          "[reader]") {
  GraphWriter own;
  own.node("Elu", {"x"}, {"t"}, {}, {.references = {{"alpha", "alpha"}}});
  own.output("t");
  FunctionWriter function("local", "F", {"x"}, {"b"});
  function.node("If", {}, {"b"}, {},
                {.graphs = {{"then_branch", &own}}, .references = {{"else_branch", "passed"}}});
  // This is no recursion, although F's nodes end up inside F's.
  GraphWriter passed;
  passed.node("F", {"x"}, {"u"}, {}, {.domain = "local"});
  passed.output("u");
  ModelWriter writer = calling(function);
  writer.node("F", {"y"}, {"z"}, {{"alpha", 0.5}},
              {.domain = "local", .graphs = {{"passed", &passed}}});

  const ModelFile model = read_valid(writer);
  const Attributes& branches = model.graph.nodes.at(1).attributes;
  CHECK(lines_of(model, branches.graph("then_branch")) == Strings{"Elu y > z/t"});
  CHECK(branches.graph("then_branch").nodes.at(0).attributes.real("alpha") == 0.5);
  CHECK(names_of(model, branches.graph("then_branch").captures) == Strings{"y"});
  CHECK(lines_of(model, branches.graph("else_branch")) == Strings{"If > u"});
  CHECK(names_of(model, branches.graph("else_branch").captures) == Strings{"x"});
}

TEST_CASE("recursion is rejected", "[reader]") {
  FunctionWriter function("local", "F", {"a"}, {"a"});
  FunctionWriter other("local", "G", {}, {});
  other.node("F", {}, {}, {}, {.domain = "local"});
  std::string cause = "the function F calls itself";
  GraphWriter body;
  SECTION("direct") {
    function.node("F", {}, {}, {}, {.domain = "local"});
  }
  SECTION("through a subgraph and another function") {
    body.node("G", {}, {}, {}, {.domain = "local"});
    function.node("Loop", {}, {}, {}, {.graphs = {{"body", &body}}});
  }
  SECTION("through a default that holds itself") {
    body.node("Loop", {}, {}, {}, {.references = {{"body", "g"}}});
    function.append(bytes_field(FunctionField::attribute_default,
                                bytes_field(AttributeField::name, "g") +
                                    bytes_field(AttributeField::graph, body.message())));
    function.node("Loop", {}, {}, {}, {.references = {{"body", "g"}}});
    cause = "levels of subgraphs and functions";
  }
  ModelWriter model = calling(function);
  model.function(other);
  check_rejected(model, cause);
}

TEST_CASE("functions that double at each level are stopped by the limits", "[reader]") {
  const auto doubling = [](int levels, const std::string& leaf_text) {
    FunctionWriter top("local", "F", {"a"}, {"a"});
    top.node("0", {}, {}, {{"text", leaf_text}});
    ModelWriter model = calling(top);
    for (int level = 0; level < levels; ++level) {
      FunctionWriter function("", std::to_string(level), {}, {});
      for (int copy = 0; copy < 2; ++copy) {
        function.node(std::to_string(level + 1), {}, {}, {}, {.references = {{"text", "text"}}});
      }
      model.function(function);
    }
    return model;
  };
  CHECK(inlined(doubling(3, "")).size() == 9);
  CHECK(read_encoded(doubling(3, "").encoded(), {.nodes = 17}).has_value());
  check_rejected(doubling(3, ""), "levels of subgraphs and functions", {.nesting = 3});
  // Inlining would reach the limit on entries first, so this is found before any is done.
  check_rejected(doubling(60, ""), "has more than 1000000 nodes", {.entries = 200});
  check_rejected(doubling(8, std::string(10'000, 'x')), "bytes of inlined functions",
                 {.inlined_bytes = 100'000});
}

}  // namespace cuactor::test::reader_functions_tests

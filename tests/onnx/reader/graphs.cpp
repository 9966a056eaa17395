// Reading nodes, attributes, inputs and outputs, and subgraphs.

#include "onnx/reader/reading.hpp"
#include "support/growth.hpp"

namespace cuactor::test::reader_graphs_tests {

using namespace reading;

ModelWriter with_input() {
  ModelWriter model;
  model.input("x", DType::f32);
  return model;
}

ModelWriter with_attribute(const std::string& fields) {
  ModelWriter model;
  model.node("Op", {}, {"y"}, {}, {.fields = attribute_field("a", fields)});
  return model;
}

Attributes attributes_from(const std::string& fields) {
  return read_valid(with_attribute(fields)).graph.nodes.at(0).attributes;
}

TEST_CASE("inputs and outputs have their dtypes and axes", "[reader]") {
  ModelWriter writer;
  writer.input("ids", DType::i64, {"batch", 3, 0, -1, "?", "", "-1"});
  writer.input("scalar", DType::boolean, {});
  writer.input("any", DType::f16);
  writer.input("w", DType::f32, {0});
  writer.initializer("w", {});
  writer.output("any", DType::f16, {2});
  writer.output("w", DType::f32);
  writer.output("any", DType::f16);
  const ModelFile model = read_valid(writer);
  CHECK(model.name == "m.onnx");
  CHECK(model.unsupported.empty());
  const std::vector<Axis> axes{{.name = "batch"}, {.size = 3}, {.size = 0}, {}, {}, {}, {}};
  CHECK(model.inputs == std::vector<TensorInfo>{{"ids", DType::i64, axes},
                                                {"scalar", DType::boolean, std::vector<Axis>()},
                                                {"any", DType::f16}});
  CHECK(names_of(model, model.graph.inputs) == Strings{"ids", "scalar", "any"});
  CHECK(names_of(model, model.graph.outputs) == Strings{"any", "w", "any"});
  CHECK(to_string(model.outputs.at(0)) == "any: f16 [2]");
  CHECK(model.graph.declared_outputs.at(0) == model.outputs.at(0));
}

TEST_CASE("inputs and outputs of types that cuactor lacks are listed", "[reader]") {
  ModelWriter writer;
  const auto add = [&](const std::string& name, TypeField kind, const std::string& type = {}) {
    writer.append(bytes_field(GraphField::input,
                              bytes_field(ValueInfoField::name, name) +
                                  bytes_field(ValueInfoField::type, bytes_field(kind, type))));
  };
  add("a", TypeField::sequence);
  add("b", TypeField::map);
  add("c", TypeField::optional);
  add("d", TypeField::sparse_tensor);
  add("e", TypeField::opaque);
  add("f", TypeField::tensor, integer_field(TensorTypeField::element_type, 13));
  writer.input("g", DType::f32, std::vector<AxisSpec>(9, 1));
  writer.output("g");
  const ModelFile model = read_valid(writer);
  CHECK(model.unsupported ==
        Strings{"the input a is a sequence", "the input b is a map", "the input c is an optional",
                "the input d is a sparse tensor", "the input e has an opaque type",
                "the input f has the dtype UINT64", "the input g has more than 8 axes",
                "the output g has no dtype"});
  CHECK(model.inputs.size() == model.graph.inputs.size());

  writer.input("untyped");
  check_rejected(writer, "the input untyped has no dtype");
}

TEST_CASE("a node has a printable name, and the opset of its domain", "[reader]") {
  ModelWriter writer(11);
  writer.import_opset("ai.onnx", 13);
  writer.import_opset("", 12);
  writer.import_opset("com.example", 2);
  writer.input("x", DType::f32);
  writer.node("A", {"", "x", ""}, {"", "a"});
  writer.node("B", {"a"}, {"b\n"}, {}, {.name = "/b\x1b", .domain = "ai.onnx"});
  writer.node("Constant", {}, {}, {}, {.domain = "com.example"});
  const ModelFile model = read_valid(writer);
  REQUIRE(lines_of(model, model.graph) == Strings{"A - x - > - a", "B a > b\\x0a", "Constant >"});
  const std::vector<Node>& nodes = model.graph.nodes;
  CHECK(nodes[0].names == Strings{"a"});
  CHECK(nodes[1].names == Strings{"/b\\x1b"});
  CHECK(nodes[2].names == Strings{"Constant"});
  CHECK(nodes[1].domain.empty());
  CHECK(nodes[1].opset == 13);
  CHECK(nodes[2].domain == "com.example");
  CHECK(nodes[2].opset == 2);

  writer.node("D", {}, {"d"}, {}, {.domain = "com.other"});
  check_rejected(writer,
                 "node d (D) is of the domain com.other, for which the model imports no opset");
}

TEST_CASE("every kind of attribute is read", "[reader]") {
  ModelWriter writer;
  writer.node("Op", {}, {"y"},
              {{"i", -3},
               {"f", 0.5},
               {"s", std::string("a\0b", 3)},
               {"is", std::vector<std::int64_t>{1, -2}},
               {"fs", std::vector<double>{1.5, 2}},
               {"ss", Strings{"a", ""}},
               {"t", as_stored(HostArray({1}, std::vector<float>{4}))}});
  const Attributes read = read_valid(writer).graph.nodes.at(0).attributes;
  CHECK(read.integer("i") == -3);
  CHECK(read.real("f") == 0.5);
  CHECK(read.text("s") == std::string("a\0b", 3));
  CHECK(read.integers("is") == std::vector<std::int64_t>{1, -2});
  CHECK(read.reals("fs") == std::vector<double>{1.5, 2});
  CHECK(read.texts("ss") == Strings{"a", ""});
  CHECK(reals_of(read.tensor("t")) == std::vector<double>{4});
}

TEST_CASE("an attribute may lack its type or its value, but not both", "[reader]") {
  const std::string two = integer_field(AttributeField::integer, 2);
  const std::string half = real_field(AttributeField::real, 0.5);
  CHECK(attributes_from(two).integer("a") == 2);
  CHECK(attributes_from(half).real("a") == 0.5);
  CHECK(attributes_from(bytes_field(AttributeField::integers, packed({1, -1}))).integers("a") ==
        std::vector<std::int64_t>{1, -1});
  CHECK(attributes_from(bytes_field(AttributeField::reals, raw_bytes<float>({1, 2}))).reals("a") ==
        std::vector<double>{1, 2});
  CHECK(attributes_from(kind_field(AttributeKind::integer)).integer("a") == 0);
  CHECK(attributes_from(kind_field(AttributeKind::text)).text("a").empty());
  CHECK(attributes_from(kind_field(AttributeKind::integers)).has("a"));
  CHECK(attributes_from(kind_field(AttributeKind::integer) + half + two).integer("a") == 2);

  check_rejected(with_attribute(""), "the attribute a of node y (Op) has no type, and no value");
  check_rejected(with_attribute(two + half), "has no type, and several values");
  check_rejected(with_attribute(kind_field(AttributeKind::real) + two),
                 "of another type than it states");
  check_rejected(with_attribute(kind_field(AttributeKind::tensor)),
                 "a of node y (Op) has no dtype");
  check_rejected(with_attribute(two + bytes_field(AttributeField::name, "")),
                 "an attribute without a name");
  ModelWriter twice;
  twice.node("Op", {}, {"y"}, {{"a", 1}}, {.fields = attribute_field("a", two)});
  check_rejected(twice, "node y (Op) has the attribute a twice");
}

TEST_CASE("attributes of kinds that cuactor cannot hold are listed", "[reader]") {
  const auto reasons = [](AttributeKind kind) {
    return read_valid(with_attribute(kind_field(kind))).unsupported;
  };
  CHECK(reasons(AttributeKind::graphs) ==
        Strings{"the attribute a of node y (Op) is a list of graphs"});
  CHECK(reasons(AttributeKind::type_proto) == Strings{"the attribute a of node y (Op) is a type"});
  CHECK(reasons(AttributeKind{77}) ==
        Strings{"the attribute a of node y (Op) has an unknown type"});
}

TEST_CASE("a value must be defined exactly once", "[reader]") {
  ModelWriter model = with_input();
  std::string cause = "the value x is defined twice";
  SECTION("by two inputs") {
    model.input("x", DType::f32);
  }
  SECTION("by an input and a node") {
    model.node("Op", {}, {"x"});
  }
  SECTION("by two initializers") {
    model.initializer("x", {});
    model.initializer("x", {});
  }
  SECTION("by one node") {
    model.node("Op", {}, {"y", "y"});
    cause = "the value y is defined twice";
  }
  SECTION("a node's input") {
    model.node("Add", {"x", "z"}, {"y"});
    cause = "node y (Add) reads z, which is not defined";
  }
  SECTION("an output") {
    model.output("y", DType::f32);
    cause = "the output 'y' is not defined";
  }
  SECTION("an input without a name") {
    model.input("", DType::f32);
    cause = "an input or an initializer has no name";
  }
  SECTION("a subgraph's value, outside it") {
    GraphWriter branch;
    branch.node("Neg", {"x"}, {"inner"});
    model.node("If", {"x"}, {"y"}, {}, {.graphs = {{"then_branch", &branch}}});
    model.node("Neg", {"inner"}, {"z"});
    cause = "reads inner, which is not defined";
  }
  check_rejected(model, cause);
}

TEST_CASE("nodes out of order are sorted, and the others keep their order", "[reader]") {
  GraphWriter branch;
  branch.output("d");
  ModelWriter writer = with_input();
  writer.node("Z", {"x"}, {"z"});
  writer.node("C", {"a", "b"}, {"c"});
  writer.node("Y", {"x"}, {"y"});
  writer.node("B", {"a"}, {"b"});
  writer.node("A", {"x"}, {"a"});
  writer.node("If", {"x"}, {"e"}, {}, {.graphs = {{"then_branch", &branch}}});
  writer.node("D", {}, {"d"});
  const ModelFile model = read_valid(writer);
  CHECK(lines_of(model, model.graph) ==
        Strings{"Z x > z", "A x > a", "B a > b", "C a b > c", "Y x > y", "D > d", "If x > e"});
}

TEST_CASE("a cycle is rejected with the name of a node in it", "[reader]") {
  ModelWriter model = with_input();
  model.node("After", {"a"}, {"after"});
  SECTION("of two nodes") {
    model.node("Op", {"x", "b"}, {"a"});
    model.node("Op", {"a"}, {"b"});
  }
  SECTION("of one") {
    model.node("Op", {"a"}, {"a"});
  }
  SECTION("through a subgraph") {
    GraphWriter body;
    body.apply("Neg", {"a"});
    model.node("Op", {}, {"a"}, {}, {.graphs = {{"body", &body}}});
  }
  check_rejected(model, "the graph has a cycle: node a (Op) depends on its own output");
}

TEST_CASE("a subgraph captures the outer values that it reads, initializers aside", "[reader]") {
  GraphWriter inner;
  inner.node("Sum", {"x", "i", "x", "w", "late"}, {"t"});
  inner.output("t", DType::f32, {2});
  inner.output("a");
  GraphWriter body;
  body.input("i");
  body.input("y");  // hides the outer y
  body.initializer("own", {});
  body.node("If", {"y", "own"}, {"t"}, {}, {.graphs = {{"then_branch", &inner}}});
  body.output("t");
  ModelWriter writer = with_input();
  writer.input("y", DType::f32);
  writer.initializer("w", {});
  writer.node("Neg", {"x"}, {"a"});
  writer.node("Loop", {}, {"t"}, {}, {.graphs = {{"body", &body}}});
  writer.node("Constant", {}, {"late"}, {{"value_int", 1}});

  const ModelFile model = read_valid(writer);
  const ir::Graph& read_body = model.graph.nodes.at(1).attributes.graph("body");
  const ir::Graph& read_inner = read_body.nodes.at(0).attributes.graph("then_branch");
  CHECK(model.graph.captures.empty());
  CHECK(names_of(model, read_body.captures) == Strings{"x", "a"});
  CHECK(names_of(model, read_inner.captures) == Strings{"x", "i", "a"});
  CHECK(read_body.nodes[0].inputs[0] == read_body.inputs.at(1));
  CHECK(read_body.inputs[1] != model.graph.inputs.at(1));
  CHECK(read_inner.outputs.at(0) != read_body.outputs.at(0));
  CHECK(read_inner.declared_outputs.at(0).has_value());
  CHECK_FALSE(read_inner.declared_outputs.at(1).has_value());
  CHECK(model.initializers.size() == 3);
  CHECK(model.inputs.size() == 2);
  CHECK(model.unsupported.empty());
}

TEST_CASE("nodes, entries and nesting have limits", "[reader]") {
  ModelWriter model = with_input();
  model.apply("Add", {"x", model.apply("Neg", {"x"})});
  CHECK(read_encoded(model.encoded(), {.nodes = 2, .entries = 7}).has_value());
  check_rejected(model, "has more than 1 nodes, which is the limit", {.nodes = 1});
  check_rejected(model, "has more than 6 inputs, outputs, attributes", {.entries = 6});
  check_rejected(model, "and the limit is 10: larger models keep", {.file_bytes = 10});

  const auto nested = [](std::size_t levels) {
    GraphWriter graph;
    for (std::size_t level = 1; level < levels; ++level) {
      GraphWriter outer;
      outer.node("If", {}, {}, {}, {.graphs = {{"then_branch", &graph}}});
      graph = outer;
    }
    ModelWriter main;
    main.node("If", {}, {}, {}, {.graphs = {{"else_branch", &graph}, {"then_branch", &graph}}});
    return main;
  };
  CHECK(read_valid(nested(ReadLimits().nesting)).graph.nodes.size() == 1);
  check_rejected(nested(ReadLimits().nesting + 1),
                 "more than 64 levels of subgraphs and functions");
}

TEST_CASE("a long chain in reverse order is read in linear time", "[reader]") {
  check_linear(500, [](std::int64_t count) {
    ModelWriter model;
    model.input("0", DType::f32);
    for (std::int64_t index = count; index > 0; --index) {
      model.node("Neg", {std::to_string(index - 1)}, {std::to_string(index)});
    }
    CHECK(read_valid(model).graph.nodes.front().names == Strings{"1"});
  });
}

}  // namespace cuactor::test::reader_graphs_tests

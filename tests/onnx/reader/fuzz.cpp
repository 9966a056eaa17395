// Damaged models must give an error or a sound graph. `--rng-seed` chooses other mutants, and
// CUACTOR_FUZZ=100 tries a hundred times as many.

#include <set>

#include <cuactor/models/files/recognize.hpp>

#include "onnx/mutator.hpp"
#include "onnx/reader/reading.hpp"
#include "support/folder.hpp"

namespace cuactor::test::reader_fuzz_tests {

using namespace reading;

ModelWriter model_of_tensors() {
  ModelWriter model;
  model.input("x", DType::f32, {"batch", 2});
  model.initializer("raw", HostArray({2}, std::vector<float>{1, 2}));
  for (const std::string& tensor :
       {tensor_header("f", DType::f32, {2}) + real_field(TensorField::float_data, 1) +
            real_field(TensorField::float_data, 2),
        tensor_header("h", DType::f16, {1, 2}) +
            bytes_field(TensorField::int32_data, packed({1, 2})),
        tensor_header("e", DType::i64, {1}) + external_fields("data", "8", "8")}) {
    model.append(bytes_field(GraphField::initializer, tensor));
  }
  model.append(bytes_field(
      GraphField::sparse_initializer,
      sparse_message(HostArray({2}, std::vector<float>{1, 2}),
                     HostArray({2, 2}, std::vector<std::int64_t>{0, 1, 1, 0}), {2, 2})));
  model.node("Constant", {}, {"c"}, {{"value_floats", std::vector<double>{1, 2}}});
  model.node(
      "Op", {"x", "w", "", "c"}, {"y"},
      {{"i", 1}, {"s", Strings{"a"}}, {"t", as_stored(HostArray({}, std::vector<double>{1}))}});
  model.output("y", DType::f32, {2});
  return model;
}

/// Its names are single letters, so that a flipped bit often gives another of them.
ModelWriter model_of_scopes() {
  GraphWriter branch;
  branch.input("c");
  branch.node("G", {"a", "c"}, {"d"}, {}, {.references = {{"p", "p"}}});
  branch.output("d", DType::f32);
  FunctionWriter outer("", "F", {"a", "b"}, {"c", "a"}, {{"p", 1}});
  outer.import_opset("", 18);
  outer.node("If", {"b"}, {"c"}, {}, {.graphs = {{"t", &branch}}, .references = {{"e", "q"}}});
  FunctionWriter inner("", "G", {"a", "b"}, {"c"});
  inner.node("Add", {"a", "d"}, {"c"});
  inner.node("Constant", {}, {"d"}, {}, {.references = {{"value_int", "p"}}});
  GraphWriter passed;
  passed.output("b");
  ModelWriter model;
  model.function(outer);
  model.function(inner);
  model.input("a", DType::f32);
  model.node("F", {"a", "b"}, {"c", "d"}, {{"p", 2}}, {.graphs = {{"q", &passed}}});
  model.node("G", {"a"}, {"b"}, {{"p", 3}});
  model.node("Mul", {"c", "d"}, {"e"});
  model.output("e", DType::f32);
  return model;
}

/// Whether the graph keeps the promises of graph.hpp. `defined` collects the values of all graphs.
bool is_sound(const ModelFile& model, const ir::Graph& graph, std::set<ValueId>& defined) {
  std::set<ValueId> visible(graph.captures.begin(), graph.captures.end());
  const auto define = [&](ValueId value) {
    return value == no_value ||
           (value < model.value_names.size() && !model.initializers.contains(value) &&
            defined.insert(value).second && visible.insert(value).second);
  };
  const auto is_known = [&](ValueId value) {
    return visible.contains(value) || model.initializers.contains(value);
  };
  bool holds = std::ranges::all_of(graph.inputs, define);
  for (const Node& node : graph.nodes) {
    holds = holds && std::ranges::all_of(values_read_by(node), is_known) &&
            std::ranges::all_of(node.outputs, define) && node.names.size() == 1 &&
            node.names[0] == printable_name(node.names[0]);
    for (const auto& [name, value] : node.attributes.all()) {
      const auto* subgraph = std::get_if<std::shared_ptr<const ir::Graph>>(&value);
      holds = holds && (subgraph == nullptr || is_sound(model, **subgraph, defined));
    }
  }
  return holds && std::ranges::all_of(graph.outputs, is_known) &&
         graph.declared_outputs.size() == graph.outputs.size();
}

bool is_sound(const ModelFile& model) {
  std::set<ValueId> defined;
  const auto has_its_bytes = [](const auto& entry) {
    const auto bytes = entry.second.bytes.view();
    return HostArray(entry.second.dtype, entry.second.shape, {bytes.begin(), bytes.end()})
        .check()
        .has_value();
  };
  return model.graph.captures.empty() && is_sound(model, model.graph, defined) &&
         std::ranges::all_of(model.initializers, has_its_bytes) &&
         model.inputs.size() == model.graph.inputs.size() &&
         model.outputs.size() == model.graph.outputs.size();
}

TEST_CASE("a damaged model gives a sound graph, or an error of one line with its name",
          "[reader][fuzz]") {
  const Folder folder;
  write(folder.path() + "/data", std::string(16, '\1'));
  const auto read_file = [&](const std::string& file) {
    return read_onnx(bytes_of(file), "m.onnx", folder.path(), {.sparse_bytes = 1 << 20});
  };
  Mutator mutator(Catch::getSeed());
  Strings parents{model_of_tensors().encoded(), model_of_scopes().encoded()};
  for (const std::string& file : parents) {
    REQUIRE(is_sound(read_file(file).value()));
    mutator.learn(file);
  }
  const Strings originals = parents;
  const std::size_t count = mutant_count(3000);
  std::size_t accepted = 0;
  for (std::size_t round = 0; round < count; ++round) {
    INFO("mutant " << round << " of seed " << Catch::getSeed());
    const std::size_t line = round % parents.size();
    const std::string file = mutator.mutant(parents[line]);
    const Result<ModelFile> model = read_file(file);
    if (model) {
      REQUIRE(is_sound(*model));
      ++accepted;
      // Changes add up over a few generations.
      parents[line] = mutator.below(8) == 0 ? originals[line] : file;
    } else {
      const Error& error = model.error();
      INFO(error);
      REQUIRE((error.code == ErrorCode::invalid_argument && error.message.starts_with("m.onnx: ") &&
               error.message.find('\n') == std::string::npos));
    }
  }
  CHECK(accepted > count / 10);
  CHECK(accepted < count);
}

}  // namespace cuactor::test::reader_fuzz_tests

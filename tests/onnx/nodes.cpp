// The node tests of the onnx package: each must match, or be refused as unsupported.

#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <cuactor/models/model.hpp>

#include "onnx/node_cases.hpp"
#include "support/fixture.hpp"

namespace cuactor::test::node_tests {

constexpr std::size_t all_cases = 2228;
constexpr std::size_t least_passes = 1400;

/// What is wrong with the outputs, or nothing. An error is that of loading or running.
Result<std::string> run_case(const Device& gpu, const std::filesystem::path& folder,
                             const std::string& exception) {
  const Result<Model> model = Model::load(gpu, folder / "model.onnx").get();
  if (!model) {
    return model.error();
  }
  NodeCase node_case = read_node_case(folder);
  constexpr std::string_view wider = "rtol=";
  const bool compares_values = exception.empty() || exception.starts_with(wider);
  if (exception.starts_with(wider)) {
    node_case.tolerance.relative = std::stod(exception.substr(wider.size()));
  }
  if (node_case.inputs.size() != model->inputs().size() ||
      node_case.outputs.size() != model->outputs().size()) {
    return "it was loaded, though an input or output has a type that cuactor lacks";
  }
  std::vector<ModelInput> inputs;
  inputs.reserve(node_case.inputs.size());
  for (const auto& [name, array] : node_case.inputs) {
    inputs.push_back({name, array});
  }
  const Result<ModelOutputs> outputs = model->run(inputs).get();
  if (!outputs) {
    return outputs.error();
  }
  if (outputs->size() != node_case.outputs.size()) {
    return fmt::format("it gave {} outputs, not {}", outputs->size(), node_case.outputs.size());
  }
  for (const auto& [index, expected] : node_case.outputs) {
    std::string difference = type_difference((*outputs)[index], expected);
    if (difference.empty() && compares_values) {
      difference = value_differences((*outputs)[index], expected, node_case.tolerance);
    }
    if (!difference.empty()) {
      return fmt::format("output {}: {}", index, difference);
    }
  }
  return "";
}

TEST_CASE("each of ONNX's node tests matches, or is refused as unsupported", "[device][nodes]") {
  const NodeSelection selection = select_node_cases();
  REQUIRE_FALSE(selection.folders.empty());
  const bool is_verbose =
      selection.is_filtered || !environment_setting("CUACTOR_NODE_VERBOSE").empty();
  std::map<std::string, std::string> exceptions = node_exceptions();
  const TestDevice device;
  std::size_t passed = 0;
  std::size_t excepted = 0;
  std::size_t refused = 0;
  std::size_t failed = 0;
  for (const std::filesystem::path& folder : selection.folders) {
    const std::string name = folder.filename().string();
    INFO(name);  // for a crash or an exception
    const auto listed = exceptions.extract(name);
    const bool is_exception = !listed.empty();
    const Result<std::string> wrong =
        run_case(device.gpu, folder, is_exception ? listed.mapped() : "");
    if (wrong && wrong->empty()) {
      ++(is_exception ? excepted : passed);
    } else if (!wrong && wrong.error().code == ErrorCode::unsupported && !is_exception) {
      ++refused;
      if (is_verbose) {
        const std::string& reason = wrong.error().message;
        const std::string file = (folder / "model.onnx").string() + ": ";
        std::cout << "refused " << name << ": "
                  << reason.substr(reason.starts_with(file) ? file.size() : 0) << '\n';
      }
    } else {
      ++failed;
      // Not through Catch2, whose reports of hundreds of cases would bury these lines.
      std::cout << "FAILED " << name << ": "
                << (wrong ? *wrong
                          : fmt::format("{}: {}", to_string(wrong.error().code),
                                        wrong.error().message))
                << '\n';
    }
  }
  std::cout << fmt::format(
      "{} node tests: {} passed, {} ran as listed exceptions, {} refused, {} failed\n",
      selection.folders.size(), passed, excepted, refused, failed);
  CHECK(failed == 0);
  if (!selection.is_filtered && !selection.is_sharded) {
    CHECK(selection.folders.size() == all_cases);
    CHECK(passed >= least_passes);
    for (const auto& [name, reason] : exceptions) {
      FAIL_CHECK(name << " is listed as an exception, but there is no such test");
    }
  }
}

}  // namespace cuactor::test::node_tests

// Damaged copies of the node tests must load and run, or fail with an error that blames the model.
// CUACTOR_NODE_FILTER chooses the tests, and `--rng-seed` and CUACTOR_FUZZ work as for the reader.

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include <cuactor/models/files/untrusted.hpp>
#include <cuactor/models/model.hpp>

#include "onnx/mutator.hpp"
#include "onnx/node_cases.hpp"
#include "support/fixture.hpp"
#include "support/folder.hpp"

namespace cuactor::test::mutant_tests {

constexpr std::size_t mutants_per_case = 8;
constexpr std::int64_t most_made_up_elements = 4096;

/// Tiny positive values, in a shape that the input allows, unless that is large.
HostArray made_up(const TensorInfo& info) {
  Dims shape;
  std::int64_t count = 1;
  for (const Axis& axis : info.axes.value_or(std::vector<Axis>(1))) {
    const std::int64_t room = most_made_up_elements / std::max<std::int64_t>(count, 1);
    shape.push_back(std::min(axis.size.value_or(2), room));
    count *= shape[shape.size() - 1];
  }
  std::vector<std::byte> bytes(static_cast<std::size_t>(count) * size_of(info.dtype));
  for (std::size_t at = 0; at < bytes.size(); at += size_of(info.dtype)) {
    bytes[at] = std::byte{1};
  }
  return {info.dtype, shape, bytes};
}

bool allows(const TensorInfo& info, const HostArray& array) {
  const auto fits = [](const Axis& axis, std::int64_t size) {
    return axis.size.value_or(size) == size;
  };
  return info.dtype == array.dtype() &&
         (!info.axes || std::ranges::equal(*info.axes, array.shape(), fits));
}

/// With the case's inputs, where the damaged model still takes them.
Result<ModelOutputs> load_and_run(const Device& gpu, const std::string& path,
                                  const NodeCase& node_case) {
  const Result<Model> model = Model::load(gpu, path).get();
  if (!model) {
    return model.error();
  }
  std::vector<ModelInput> inputs;
  for (const TensorInfo& info : model->inputs()) {
    const auto given = node_case.inputs.find(info.name);
    const bool is_usable = given != node_case.inputs.end() && allows(info, given->second);
    inputs.push_back({info.name, is_usable ? given->second : made_up(info)});
  }
  // A damaged loop may never end.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  return model->run(inputs, {.deadline = deadline}).get();
}

bool blames_the_model(const Error& error) {
  if (error.code == ErrorCode::dependency_failed && error.cause) {
    return blames_the_model(*error.cause);
  }
  return error.code == ErrorCode::invalid_argument || error.code == ErrorCode::unsupported ||
         error.code == ErrorCode::out_of_memory || error.code == ErrorCode::deadline_exceeded;
}

TEST_CASE("a damaged node test runs, or fails with an error that blames the model", "[fuzz]") {
  const std::vector<std::filesystem::path> cases = select_node_cases().folders;
  REQUIRE_FALSE(cases.empty());
  const TestDevice device({.memory_limit = std::size_t{16} << 20U});
  // After a crash, the mutant is still there.
  const Folder folder;
  const std::string path = folder.path() + "/mutant.onnx";
  Mutator mutator(Catch::getSeed());
  std::size_t ran = 0;
  for (std::size_t round = 0; round < mutant_count(100); ++round) {
    const std::filesystem::path& chosen = cases[mutator.below(cases.size())];
    const SharedBytes bytes = SharedBytes::map(chosen / "model.onnx").value();
    const std::string original = detail::read_text(bytes, 0, bytes.size()).value();
    const NodeCase node_case = read_node_case(chosen);
    mutator.learn(original);
    for (std::size_t index = 0; index < mutants_per_case; ++index) {
      INFO(path << ", from " << chosen.filename() << " in round " << round << " of seed "
                << Catch::getSeed());
      write(path, mutator.mutant(original));
      const Result<ModelOutputs> outputs = load_and_run(device.gpu, path, node_case);
      ran += outputs ? 1 : 0;
      if (!outputs && !blames_the_model(outputs.error())) {
        FAIL_CHECK(outputs.error());
      }
    }
  }
  CHECK(ran > 0);
  CHECK(holds_only(device.gpu, filled<float>(device.gpu, {4}, 1), 1.0F));
}

}  // namespace cuactor::test::mutant_tests

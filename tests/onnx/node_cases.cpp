#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include <fmt/format.h>
#include <regex.h>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/models/weights/checkpoint.hpp>

#include "onnx/node_cases.hpp"
#include "support/catch.hpp"

namespace cuactor::test {
namespace node_reading {

namespace fs = std::filesystem;

constexpr std::size_t most_differences_shown = 4;

/// `in_bundle` in CUACTOR_TEST_DATA if that is set.
fs::path data_folder(const char* in_bundle, const char* otherwise) {
  const std::string data = environment_setting("CUACTOR_TEST_DATA");
  return data.empty() ? fs::path(otherwise) : fs::path(data) / in_bundle;
}

/// With POSIX's extended expressions, since <regex> takes seconds to compile.
void keep_matching(std::vector<fs::path>& folders, const std::string& filter) {
  regex_t pattern;
  if (regcomp(&pattern, filter.c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
    FAIL("CUACTOR_NODE_FILTER is no regular expression: " << filter);
  }
  std::erase_if(folders, [&](const fs::path& folder) {
    return regexec(&pattern, folder.filename().c_str(), 0, nullptr, 0) != 0;
  });
  regfree(&pattern);
}

void keep_shard(std::vector<fs::path>& folders, const std::string& shard) {
  std::size_t index = 0;
  std::size_t count = 0;
  char slash = 0;
  if (!(std::istringstream(shard) >> index >> slash >> count) || slash != '/' || index >= count) {
    FAIL("CUACTOR_NODE_SHARD is " << shard << ", but must be i/n, with i from 0 to n - 1");
  }
  std::vector<fs::path> kept;
  for (; index < folders.size(); index += count) {
    kept.push_back(folders[index]);
  }
  folders = kept;
}

bool is_close(double actual, double expected, Tolerance tolerance) {
  if (!std::isfinite(actual) || !std::isfinite(expected)) {
    return actual == expected || (std::isnan(actual) && std::isnan(expected));
  }
  return std::abs(actual - expected) <=
         tolerance.absolute + (tolerance.relative * std::abs(expected));
}

template <class T, class Matches>
std::string list_differences(const std::vector<T>& actual, const std::vector<T>& expected,
                             Matches matches) {
  std::size_t count = 0;
  std::string first;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    if (!matches(actual.at(index), expected[index]) && ++count <= most_differences_shown) {
      first += fmt::format("\n  [{}] is {}, not {}", index, actual[index], expected[index]);
    }
  }
  return count == 0 ? ""
                    : fmt::format("{} of {} elements differ:{}", count, expected.size(), first);
}

}  // namespace node_reading

std::string environment_setting(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

NodeSelection select_node_cases() {
  using namespace node_reading;
  const std::string chosen = environment_setting("CUACTOR_NODE_TESTS");
  const fs::path root =
      chosen.empty() ? data_folder("node-tests", BUILT_NODE_TESTS) : fs::path(chosen);
  if (!fs::is_directory(root)) {
    FAIL("There are no node tests in "
         << root
         << ". Write them with make_node_tests.py, or name their folder in CUACTOR_NODE_TESTS.");
  }
  const std::string filter = environment_setting("CUACTOR_NODE_FILTER");
  const std::string shard = environment_setting("CUACTOR_NODE_SHARD");
  NodeSelection selection{.is_filtered = !filter.empty(), .is_sharded = !shard.empty()};
  for (const fs::directory_entry& entry : fs::directory_iterator(root)) {
    if (entry.is_directory()) {
      selection.folders.push_back(entry.path());
    }
  }
  std::ranges::sort(selection.folders);
  if (selection.is_filtered) {
    keep_matching(selection.folders, filter);
  }
  if (selection.is_sharded) {
    keep_shard(selection.folders, shard);
  }
  return selection;
}

NodeCase read_node_case(const std::filesystem::path& folder) {
  const Checkpoint data = Checkpoint::open(folder / "data.safetensors").value();
  NodeCase node_case{.tolerance = {.relative = std::stod(data.metadata().at("rtol")),
                                   .absolute = std::stod(data.metadata().at("atol"))}};
  for (const CheckpointEntry& entry : data.entries()) {
    const auto bytes = entry.bytes.view();
    const HostArray array(entry.dtype.value(), Dims(entry.shape), {bytes.begin(), bytes.end()});
    const std::string key = entry.name.substr(entry.name.find(' ') + 1);
    if (entry.name.starts_with("input ")) {
      node_case.inputs.emplace(key, array);
    } else {
      node_case.outputs.emplace(std::stoul(key), array);
    }
  }
  return node_case;
}

std::map<std::string, std::string> node_exceptions() {
  using namespace node_reading;
  std::map<std::string, std::string> reasons;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(data_folder("node-exceptions", NODE_EXCEPTIONS))) {
    const fs::path& path = entry.path();
    if (path.extension() != ".txt") {
      continue;
    }
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
      std::istringstream words(line);
      std::string name;
      std::string reason;
      if (words >> name && !name.starts_with('#') &&
          (!std::getline(words >> std::ws, reason) || !reasons.emplace(name, reason).second)) {
        FAIL_CHECK(path << ": " << name << " must be listed once, with a reason");
      }
    }
  }
  return reasons;
}

std::string type_difference(const HostArray& actual, const HostArray& expected) {
  if (actual.dtype() == expected.dtype() && actual.shape() == expected.shape()) {
    return "";
  }
  return fmt::format("it is {} {}, not {} {}", to_string(actual.dtype()), to_string(actual.shape()),
                     to_string(expected.dtype()), to_string(expected.shape()));
}

std::string value_differences(const HostArray& actual, const HostArray& expected,
                              Tolerance tolerance) {
  using namespace node_reading;
  if (!detail::dtypes::floating.contains(expected.dtype())) {
    return list_differences(actual.to_integers(), expected.to_integers(), std::equal_to{});
  }
  if (expected.dtype() == DType::bf16) {
    // Two units in the last place, as ONNX's own runner allows.
    tolerance.relative = std::max(tolerance.relative, 0x1p-6);
  }
  return list_differences(actual.to_reals(), expected.to_reals(), [&](double left, double right) {
    return is_close(left, right, tolerance);
  });
}

}  // namespace cuactor::test

#pragma once

// The node tests of the onnx package, as make_node_tests.py writes them.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <cuactor/models/ir/host_array.hpp>

namespace cuactor::test {

/// An element matches if it is within `absolute + relative * |expected|`.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

struct NodeCase {
  /// By name.
  std::map<std::string, HostArray> inputs{};
  /// By index. Values of types that cuactor lacks are missing from both.
  std::map<std::size_t, HostArray> outputs{};
  Tolerance tolerance{};
};

struct NodeSelection {
  std::vector<std::filesystem::path> folders{};
  bool is_filtered = false;
  bool is_sharded = false;
};

/// The cases in CUACTOR_NODE_TESTS whose name has a match of the regular expression in
/// CUACTOR_NODE_FILTER, sorted. With CUACTOR_NODE_SHARD=i/n, every n-th of those from index i on.
NodeSelection select_node_cases();
NodeCase read_node_case(const std::filesystem::path& folder);
/// The reasons in exceptions/*.txt, by the case's name.
std::map<std::string, std::string> node_exceptions();

/// Empty if the dtypes and shapes are the same.
std::string type_difference(const HostArray& actual, const HostArray& expected);
/// The first elements that differ, or nothing. Integers, NaN and infinities must be the same.
std::string value_differences(const HostArray& actual, const HostArray& expected,
                              Tolerance tolerance);

/// An environment variable. Empty if it is not set.
std::string environment_setting(const char* variable);

}  // namespace cuactor::test

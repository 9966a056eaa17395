#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/serving/client/remote_model.hpp>

namespace cuactor::test::fleet {

struct LoadOptions {
  std::vector<std::string> addresses{};
  std::string model{};
  RemoteOptions remote{};
  std::size_t callers = 16;
  double seconds = 10;
  std::optional<double> deadline_ms{};
  std::map<std::string, Dims> shapes{};
  std::map<std::string, std::pair<double, double>> ranges{};
  std::optional<double> factor{};
  double tolerance = 0.02;
  bool abandons = false;
};

extern const char* const usage;

/// Throws for arguments that it does not understand.
LoadOptions parse_load_options(const std::vector<std::string>& arguments);

}  // namespace cuactor::test::fleet

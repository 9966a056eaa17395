#pragma once

// What the reports of cuactor-bench and cuactor-bench-wide have in common.

#include <cstddef>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <cuactor/actors/handles/device.hpp>

namespace cuactor::bench {

using Json = nlohmann::ordered_json;

/// Null if a sample is missing.
Json quantile(std::vector<double> samples, double fraction);
/// A number as text, or a dash for null.
std::string figure(const Json& value, int decimals = 2);
/// "9.19.0" for 91900.
std::string dotted_cudnn(std::size_t version);

/// The report's fields for the card, the driver and the libraries that this process has loaded.
Json describe_machine(const Device& gpu);
void print_machine(const Json& report);
/// Does nothing without a path. Call it after each row, so that a run which is cut short leaves
/// what it has.
void save(const Json& report, const std::string& path);

}  // namespace cuactor::bench

#pragma once

#include <span>
#include <string>

#include <cuactor/actors/handles/device.hpp>

namespace cuactor {

/// The device's latest finished requests, as a file for Perfetto in the JSON trace event format: a
/// track for each stream, and an arrow for each dependency between streams. Fails with
/// `invalid_argument` unless the device has an `ObservingOptions::trace_length`. Thread-safe.
[[nodiscard]] Result<std::string> trace_json(const Device& device);

/// The same for several, on one time axis, and labelled as by `prometheus_text`.
[[nodiscard]] Result<std::string> trace_json(std::span<const Device> devices);

}  // namespace cuactor

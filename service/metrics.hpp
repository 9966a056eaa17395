#pragma once

#include <span>
#include <string>

#include <cuactor/actors/handles/device.hpp>

namespace cuactor {

/// The device's statistics and state, as the answer to a Prometheus scrape. Its content type is
/// "text/plain; version=0.0.4". Requests by kind and outcome, their times, and pending and reserved
/// memory are there if the device was opened with `ObservingOptions::metrics`. Thread-safe.
[[nodiscard]] std::string prometheus_text(const Device& device);

/// The same for several, told apart by the label `device`. Where two have one
/// `ObservingOptions::label`, the later gets a number, as in "cuda:0#2".
[[nodiscard]] std::string prometheus_text(std::span<const Device> devices);

}  // namespace cuactor

#pragma once

#include <algorithm>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/actors/handles/handles.hpp>
#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {

/// The name as `printable`, with a number if that is taken. It is taken from then on.
inline std::string take_label(std::set<std::string>& taken, std::string_view name) {
  const std::string wanted = printable(name);
  std::string label = wanted;
  for (int number = 2; !taken.insert(label).second; ++number) {
    label = fmt::format("{}#{}", wanted, number);
  }
  return label;
}

struct LabelledDevice {
  const Device* device;
  DeviceRecord* record;
  std::string label;
};

/// Each of the devices once, under a printable label that no other of them has.
inline std::vector<LabelledDevice> label_devices(std::span<const Device> devices) {
  std::vector<LabelledDevice> labelled;
  std::set<std::string> taken;
  for (const Device& device : devices) {
    DeviceRecord* record = &Handles::record(device);
    if (std::ranges::count(labelled, record, &LabelledDevice::record) > 0) {
      continue;
    }
    const DeviceOptions& options = record->options();
    const std::string name = options.observing.label.empty()
                                 ? fmt::format("{}:{}", to_string(options.backend), options.ordinal)
                                 : options.observing.label;
    labelled.push_back({&device, record, take_label(taken, name)});
  }
  return labelled;
}

}  // namespace cuactor::detail

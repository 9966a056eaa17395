#pragma once

#include <cuactor/actors/handles/device.hpp>
#include <cuactor/actors/state/device_record.hpp>

namespace cuactor {
class Runtime;
}

namespace cuactor::detail {

class RuntimeState;

/// The library's way between public handles and the records behind them.
struct Handles {
  static Device device(DeviceRecord& record) { return Device(record.default_stream().share()); }
  static DeviceRecord& record(const Device& device) { return device.device_record(); }
  static StreamRecord& record(const Stream& stream) { return StreamRecord::of(stream.queue()); }
  /// Null if it was moved from.
  static RuntimeState* state(Runtime& runtime);
};

}  // namespace cuactor::detail

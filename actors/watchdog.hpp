#pragma once

#include <memory>

namespace cuactor::detail {

class DeviceRecord;

/// Looks at a device's streams now and then until it closes. It reports those that have stalled,
/// and ends a worker or a restart that hangs. It also has the actors of unused streams end. It
/// depends on none of the device's threads.
void start_watchdog(const std::shared_ptr<DeviceRecord>& device);

}  // namespace cuactor::detail

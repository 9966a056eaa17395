#pragma once

// Each thread's current streams: at most one per device, which its default stream stands for.

#include <memory>
#include <vector>

namespace cuactor::detail {

class Intake;

/// A snapshot. Null if there are none.
using CurrentStreams = std::shared_ptr<const std::vector<std::shared_ptr<Intake>>>;

CurrentStreams current_streams();
void set_current_streams(CurrentStreams streams);

/// Null if there is none. Valid until this thread's current streams change.
const std::shared_ptr<Intake>* find_current_stream(const Intake& home);
/// Gives the previous one. Either may be null.
std::shared_ptr<Intake> exchange_current_stream(const Intake& home, std::shared_ptr<Intake> stream);

}  // namespace cuactor::detail

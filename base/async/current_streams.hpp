#pragma once

// Each thread's current streams, as a value that continuations and coroutines take along.

#include <memory>
#include <vector>

namespace cuactor::detail {

class SubmitQueue;

/// A snapshot. Null if there are none.
using CurrentStreams = std::shared_ptr<const std::vector<std::shared_ptr<SubmitQueue>>>;

CurrentStreams current_streams();
void set_current_streams(CurrentStreams streams);

/// The same without a copy. Valid until this thread's current streams change.
const CurrentStreams::element_type* peek_current_streams();

}  // namespace cuactor::detail

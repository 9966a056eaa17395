#pragma once

#include <cstddef>

namespace cuactor::detail {

/// Between these two, `list_devices` gives that many mocks for any backend. Of several owners, the
/// latest counts.
void begin_mock_listing(const void* owner, int devices, std::size_t memory_bytes);
void end_mock_listing(const void* owner);

}  // namespace cuactor::detail

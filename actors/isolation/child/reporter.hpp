#pragma once

// What a worker tells its parent. Thread-safe. If the parent is gone, the process ends.

#include <cstdint>

#include <cuactor/actors/isolation/protocol.hpp>
#include <cuactor/actors/isolation/stream_port.hpp>

namespace cuactor::detail::isolation {

void report(const wire::Report& message);
/// Shows the parent that a stream has passed this record, without a message.
void report_progress(StreamPort& port, std::uint64_t serial);
/// For whoever has read an order, which may rest on any report so far. It puts this thread after
/// the work that those reported, as the language knows nothing of the way through the parent.
void follow_reports();
/// Without a call to answer, an error is a fault.
void answer(wire::Id call, Result<wire::Value> outcome);
/// Makes this the last report, and waits to be killed.
[[noreturn]] void report_fault(Error cause);

}  // namespace cuactor::detail::isolation

#pragma once

#include <vector>

#include <cuactor/messages/queue/submit_queue.hpp>
#include <cuactor/messages/request/box.hpp>

namespace cuactor::detail {

/// Enters a request into the history of each of its buffers, and gives the requests on other
/// streams that it must follow: the latest one per stream.
///
/// The caller holds its stream's lock, and this takes the locks of all the buffers at once. So the
/// orders of all streams and buffers agree with one order of all requests, and no cycle can form.
std::vector<Position> take_dependencies(const Box& box, Position position);

/// Whether the device has finished all of these.
bool have_finished(const std::vector<Position>& requests);

/// Whether an earlier refusal has marked the same region, and nothing has written the buffer since.
bool repeats_mark(const Box& mark);

}  // namespace cuactor::detail

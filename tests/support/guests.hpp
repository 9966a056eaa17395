#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include <cuactor/actors/handles/handles.hpp>
#include <cuactor/actors/state/stream_record.hpp>

#include "support/probes.hpp"

namespace cuactor::test {

/// Returns once the stream is idle, and its sleeping actor offers its turn.
inline bool await_offer(const Stream& stream) {
  detail::StreamRecord& record = detail::Handles::record(stream);
  return eventually([&] {
    const bool is_asleep = record.wakeup().is_asleep();
    if (is_asleep && !record.turn().is_offered()) {
      record.wake();  // It has slept after a burst.
      return false;
    }
    return is_asleep && record.settled() == record.sent();
  });
}

/// Whether `action` can run without waking an actor of these streams. It is repeated, since first
/// launches are the actors', and since a busy machine can let the grace run out.
inline bool lets_actors_sleep(const std::vector<Stream>& streams,
                              const std::function<void()>& action) {
  // Zero stands for an actor that is awake.
  const auto sleeps = [&] {
    std::vector<std::uint64_t> numbers;
    numbers.reserve(streams.size());
    for (const Stream& stream : streams) {
      detail::StreamRecord& record = detail::Handles::record(stream);
      const bool is_asleep = record.wakeup().is_asleep() && record.turn().is_offered();
      numbers.push_back(is_asleep ? record.turn().offers() : 0);
    }
    return numbers;
  };
  return eventually([&] {
    const bool are_offered = std::ranges::all_of(streams, await_offer);
    const std::vector<std::uint64_t> before = sleeps();
    action();
    return are_offered && std::ranges::count(before, 0U) == 0 && sleeps() == before;
  });
}

}  // namespace cuactor::test

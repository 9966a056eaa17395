#pragma once

#include <atomic>
#include <cstddef>
#include <functional>

#include "timing.hpp"

namespace cuactor::bench {

/// Sends one request as that caller, and waits for its answer, which it checks. The flag says
/// whether the measurement is going on.
using CallOnce = std::function<void(std::size_t caller, const std::atomic<bool>& is_timed)>;

/// Each caller is a thread that calls again and again. Gives the microseconds per answer during
/// `duration`, which begins once the queues have had time to fill. Throws what a call threw.
double time_per_answer(std::size_t callers, Clock::duration duration, const CallOnce& call);

}  // namespace cuactor::bench

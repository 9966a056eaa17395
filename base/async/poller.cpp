#include <cuactor/base/async/poller.hpp>

namespace cuactor::detail {

Poller::Next Poller::turn() {
  constexpr Clock::duration longest_turn = std::chrono::microseconds(500);
  const Clock::time_point start = Clock::now();
  for (Clock::time_point now = start; now - start < longest_turn;) {
    const Step taken = step();
    if (taken == Step::ended) {
      return Next::end;
    }
    now = Clock::now();
    const Clock::duration waited = now - last_progress_;
    if (taken == Step::progressed) {
      note_progress(waited);
      last_progress_ = now;
    } else if (const Clock::duration pause = choose_pause(waited); pause <= keep_spinning) {
      relax(waited);
    } else if (pause != until_woken) {
      wakeup().nap(pause);
    } else if (wakeup().try_to_sleep()) {
      return Next::sleep;
    }
  }
  return Next::turn_again;
}

}  // namespace cuactor::detail

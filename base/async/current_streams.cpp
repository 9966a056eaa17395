#include <utility>

#include <cuactor/base/async/current_streams.hpp>

namespace cuactor::detail {
namespace {

/// Plain values, since static objects' destructors may send after those of thread-local ones.
constinit thread_local CurrentStreams* current = nullptr;
constinit thread_local bool thread_is_ending = false;

struct Holder {
  Holder() { current = &streams; }
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;
  ~Holder() {
    current = nullptr;
    thread_is_ending = true;
  }

  CurrentStreams streams;
};

}  // namespace

CurrentStreams current_streams() {
  return current == nullptr ? nullptr : *current;
}

void set_current_streams(CurrentStreams streams) {
  if ((streams || current != nullptr) && !thread_is_ending) {
    thread_local Holder holder;
    holder.streams = std::move(streams);
  }
}

const CurrentStreams::element_type* peek_current_streams() {
  return current == nullptr ? nullptr : current->get();
}

}  // namespace cuactor::detail

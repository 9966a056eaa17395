#include <utility>

#include <cuactor/base/async/current_streams.hpp>
#include <cuactor/messages/queue/intake.hpp>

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

const std::shared_ptr<Intake>* find_current_stream(const Intake& home) {
  if (current != nullptr && *current) {
    for (const std::shared_ptr<Intake>& stream : **current) {
      if (&stream->home() == &home) {
        return &stream;
      }
    }
  }
  return nullptr;
}

std::shared_ptr<Intake> exchange_current_stream(const Intake& home,
                                                std::shared_ptr<Intake> stream) {
  std::vector<std::shared_ptr<Intake>> streams;
  std::shared_ptr<Intake> previous;
  if (const CurrentStreams before = current_streams()) {
    for (const std::shared_ptr<Intake>& each : *before) {
      if (&each->home() == &home) {
        previous = each;
      } else {
        streams.push_back(each);
      }
    }
  }
  if (stream) {
    streams.push_back(std::move(stream));
  }
  set_current_streams(streams.empty() ? nullptr
                                      : std::make_shared<decltype(streams)>(std::move(streams)));
  return previous;
}

}  // namespace cuactor::detail

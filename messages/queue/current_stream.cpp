#include <utility>
#include <vector>

#include <cuactor/messages/queue/current_stream.hpp>
#include <cuactor/messages/queue/submit_queue.hpp>

namespace cuactor::detail {

const std::shared_ptr<SubmitQueue>* find_current_stream(const SubmitQueue& home) {
  if (const auto* streams = peek_current_streams()) {
    for (const std::shared_ptr<SubmitQueue>& stream : *streams) {
      if (&stream->home() == &home) {
        return &stream;
      }
    }
  }
  return nullptr;
}

std::shared_ptr<SubmitQueue> exchange_current_stream(const SubmitQueue& home,
                                                     std::shared_ptr<SubmitQueue> stream) {
  std::vector<std::shared_ptr<SubmitQueue>> streams;
  std::shared_ptr<SubmitQueue> previous;
  if (const CurrentStreams before = current_streams()) {
    for (const std::shared_ptr<SubmitQueue>& each : *before) {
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

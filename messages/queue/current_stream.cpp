#include <utility>
#include <vector>

#include <cuactor/messages/queue/current_stream.hpp>
#include <cuactor/messages/queue/intake.hpp>

namespace cuactor::detail {

const std::shared_ptr<Intake>* find_current_stream(const Intake& home) {
  if (const auto* streams = peek_current_streams()) {
    for (const std::shared_ptr<Intake>& stream : *streams) {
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

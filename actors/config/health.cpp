#include <ostream>

#include <cuactor/actors/config/health.hpp>

namespace cuactor {
namespace {

void print(std::ostream& out, const char* label, const std::vector<RequestInFlight>& requests) {
  for (auto first = requests.begin(); first != requests.end();) {
    auto end = first;
    while (end != requests.end() && *end == *first) {
      ++end;
    }
    out << (first == requests.begin() ? label : ", ");
    if (end - first > 1) {
      out << end - first << " x ";
    }
    out << first->request << " on stream " << first->stream;
    if (!first->client.empty()) {
      out << " (" << first->client << ')';
    }
    first = end;
  }
}

}  // namespace

std::string_view to_string(DeviceState state) {
  switch (state) {
    case DeviceState::ready:
      return "ready";
    case DeviceState::stalled:
      return "stalled";
    case DeviceState::restarting:
      return "restarting";
    case DeviceState::lost:
      return "lost";
    case DeviceState::shut_down:
      return "shut_down";
    case DeviceState::degraded:
      return "degraded";
  }
  return "unknown";
}

std::ostream& operator<<(std::ostream& out, DeviceState state) {
  return out << to_string(state);
}

std::ostream& operator<<(std::ostream& out, const Health& health) {
  out << health.state << ", generation " << health.generation;
  print(out, "; stalled: ", health.stalled);
  if (health.error) {
    out << "; latest failure: " << health.error->message;
  }
  print(out, "; in flight then: ", health.in_flight);
  if (health.hook_error) {
    out << "; " << health.hook_error->message;
  }
  for (const UnreadyBatcher& batcher : health.unready_batchers) {
    out << "; batcher " << batcher.name;
    if (batcher.error) {
      out << " cannot rebuild its graphs: " << batcher.error->message;
    } else {
      out << " is rebuilding its graphs";
    }
  }
  return out;
}

}  // namespace cuactor

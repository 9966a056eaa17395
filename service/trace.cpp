#include <algorithm>
#include <chrono>
#include <cstddef>
#include <iterator>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include <cuactor/actors/state/observer.hpp>
#include <cuactor/service/labels.hpp>
#include <cuactor/service/trace.hpp>

namespace cuactor {
namespace {

using detail::Clock;
using detail::TraceSpan;
using Slices = std::map<TraceSpan::Place, const TraceSpan*>;

/// The least length of a slice, and of the gap before the next. Perfetto drops slices that overlap
/// after rounding, and an arrow needs a moment inside each of its two.
constexpr std::chrono::nanoseconds margin{10};

/// For a text that is `printable`.
std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump();
}

double microseconds(Clock::duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

bool is_slice(const TraceSpan& request) {
  return request.place.sequence != 0;
}

/// Each stream's actor looks at its own pace, so a request can be seen finished before one that it
/// follows. This moves it behind that one.
Slices lay_out(std::vector<TraceSpan>& requests) {
  // No request is launched before those that it follows.
  std::ranges::sort(requests, {}, [](const TraceSpan& request) {
    return std::pair(is_slice(request) ? request.launched : request.ended, request.place);
  });
  Slices slices;
  std::map<std::size_t, Clock::time_point> last_ends;
  for (TraceSpan& request : requests) {
    if (!is_slice(request)) {
      continue;
    }
    Clock::time_point& last_end = last_ends[request.place.stream];
    request.started = std::max(request.started, last_end + margin);
    for (const TraceSpan::Place& place : request.dependencies) {
      if (const auto earlier = slices.find(place); earlier != slices.end()) {
        request.started = std::max(request.started, earlier->second->ended + margin);
      }
    }
    last_end = request.ended = std::max(request.ended, request.started + margin);
    slices.emplace(request.place, &request);
  }
  return slices;
}

/// A device is a process, and a stream a thread for each client that has had it.
class TraceWriter {
 public:
  explicit TraceWriter(Clock::time_point origin) : origin_(origin) {}

  void add_device(const std::string& label, std::vector<TraceSpan>& requests) {
    process_ = ++last_id_;
    add_name("process_name", process_, label);
    tracks_.clear();
    for (const TraceSpan& request : requests) {
      tracks_.try_emplace({request.place.stream, request.client});
    }
    for (auto& [track, id] : tracks_) {
      id = ++last_id_;
      add_name("thread_name", id,
               fmt::format("stream {}{}{}", track.first, track.second.empty() ? "" : ": ",
                           track.second));
    }
    const Slices slices = lay_out(requests);
    for (const TraceSpan& request : requests) {
      add_request(request);
      for (const TraceSpan::Place& place : request.dependencies) {
        if (const auto earlier = slices.find(place); earlier != slices.end()) {
          add_arrow(*earlier->second, request);
        }
      }
    }
  }

  std::string finish() && { return std::move(text_) + "\n]}\n"; }

 private:
  void add_event(std::size_t track, std::string_view name, std::string_view fields) {
    fmt::format_to(std::back_inserter(text_), R"({}{{"pid":{},"tid":{},"name":{},{}}})",
                   std::exchange(separator_, ",\n"), process_, track, json_string(name), fields);
  }

  void add_event(const TraceSpan& request, Clock::time_point time, std::string_view name,
                 std::string_view fields) {
    add_event(tracks_.at({request.place.stream, request.client}), name,
              fmt::format(R"("ts":{:.3f},{})", microseconds(time - origin_), fields));
  }

  void add_name(const char* of, std::size_t track, std::string_view name) {
    add_event(track, of, fmt::format(R"("ph":"M","args":{{"name":{}}})", json_string(name)));
  }

  void add_request(const TraceSpan& request) {
    const std::string form =
        is_slice(request)
            ? fmt::format(R"("ph":"X","dur":{:.3f})", microseconds(request.ended - request.started))
            : R"("ph":"i","s":"t")";
    const std::string label = request.label ? R"(,"label":)" + json_string(*request.label) : "";
    add_event(request, request.started, request.request,
              fmt::format(R"({},"cat":"{}","args":{{"outcome":"{}","queue_us":{:.3f},)"
                          R"("tensors":{},"automatic_graph":{}{}}})",
                          form, request.error ? "failure" : "request",
                          request.error ? to_string(*request.error) : "success",
                          microseconds(request.started - request.sent),
                          json_string(request.tensors), request.in_automatic_graph, label));
  }

  void add_arrow(const TraceSpan& from, const TraceSpan& to) {
    const std::string flow = fmt::format(R"("cat":"dependency","id":{})", ++last_arrow_);
    add_event(from, from.ended - (margin / 2), "dependency", flow + R"(,"ph":"s")");
    add_event(to, to.started + (margin / 2), "dependency", flow + R"(,"ph":"f","bp":"e")");
  }

  Clock::time_point origin_;
  std::string text_ = R"({"displayTimeUnit":"ns","traceEvents":[)";
  const char* separator_ = "\n";
  std::size_t last_id_ = 0;
  std::size_t last_arrow_ = 0;

  // Of the device that is being added.
  std::size_t process_ = 0;
  std::map<std::pair<std::size_t, std::string>, std::size_t> tracks_;
};

}  // namespace

Result<std::string> trace_json(const Device& device) {
  return trace_json(std::span(&device, 1));
}

Result<std::string> trace_json(std::span<const Device> devices) {
  std::vector<std::pair<std::string, std::vector<TraceSpan>>> traces;
  Clock::time_point origin = Clock::time_point::max();
  for (const detail::LabelledDevice& device : detail::label_devices(devices)) {
    if (device.record->is_inherited()) {
      return detail::within("trace_json", detail::ForkGuard::inherited());
    }
    if (device.record->options().observing.trace_length == 0) {
      return detail::invalid(
          "trace_json: device {} keeps no trace, since it was opened with "
          "observing.trace_length = 0",
          device.label);
    }
    traces.emplace_back(device.label, device.record->observer()->trace());
    for (const TraceSpan& request : traces.back().second) {
      origin = std::min(origin, request.started);
    }
  }
  TraceWriter writer(origin);
  for (auto& [label, requests] : traces) {
    writer.add_device(label, requests);
  }
  return std::move(writer).finish();
}

}  // namespace cuactor

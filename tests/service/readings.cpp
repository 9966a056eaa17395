#include <algorithm>
#include <sstream>
#include <utility>

#include <nlohmann/json.hpp>

#include "service/readings.hpp"

namespace cuactor::test {

RequestStatistics tally(const Device& gpu, const std::string& request, const std::string& client) {
  for (const RequestStatistics& found : gpu.statistics().requests) {
    if (found.request == request && found.client == client) {
      return found;
    }
  }
  return {};
}

std::map<std::string, double> samples_of(const std::string& text) {
  std::map<std::string, double> samples;
  std::set<std::string> comments;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    INFO(line);
    const std::size_t space = line.rfind(' ');
    const bool is_new =
        line.starts_with("# ")
            ? comments.insert(line).second
            : line.starts_with("cuactor_") &&
                  samples.emplace(line.substr(0, space), std::stod(line.substr(space))).second;
    if (!is_new) {
      FAIL_CHECK("the line is repeated, or no sample");
    }
  }
  return samples;
}

Trace::Trace(const Result<std::string>& text) {
  const nlohmann::json file = nlohmann::json::parse(text.value());
  std::map<int, std::string> tracks;
  std::map<int, double> ends;
  std::map<int, Slice> sources;
  for (const nlohmann::json& event : file.at("traceEvents")) {
    const std::string phase = event.at("ph");
    const std::string name = event.at("name");
    const int track = event.at("tid");
    if (phase == "M") {
      tracks[track] = event.at("args").at("name");
      if (name == "process_name") {
        devices.push_back(tracks[track]);
      }
      continue;
    }
    const double time = event.at("ts");
    if (phase == "X" || phase == "i") {
      const nlohmann::json& details = event.at("args");
      const Slice& slice =
          (phase == "X" ? slices : instants)
              .emplace_back(Slice{tracks.at(track), name, time, time + event.value("dur", 0.0),
                                  details.at("outcome"), details.at("tensors"),
                                  details.at("automatic_graph")});
      if (phase == "X" && (time < std::exchange(ends[track], slice.end) || slice.end <= time)) {
        FAIL_CHECK(name << " is empty, or overlaps the slice before");
      }
      continue;
    }
    const auto slice = std::ranges::find_if(slices, [&](const Slice& other) {
      return other.track == tracks.at(track) && other.start < time && time < other.end;
    });
    REQUIRE(slice != slices.end());
    const Slice& source = sources.emplace(event.at("id"), *slice).first->second;
    if (phase == "f") {
      CHECK(source.end < slice->start);
      arrows.insert(source.name + " > " + slice->name);
    }
  }
}

std::vector<Trace::Slice> Trace::named(const std::string& name) const {
  std::vector<Slice> found = slices;
  std::erase_if(found, [&](const Slice& slice) { return slice.name != name; });
  return found;
}

}  // namespace cuactor::test

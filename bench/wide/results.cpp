#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <vector>

#include <fmt/core.h>

#include "check.hpp"
#include "results.hpp"

namespace cuactor::bench::wide {
namespace {

constexpr double geometric_mean_target = 0.8;
/// The summary lists every miss, and at least so many rows.
constexpr std::size_t worst_rows = 10;

void print_cells(const auto&... cells) {
  fmt::print("{:<34}{:>10}{:>10}{:>7}{:>7} {:<7}{}\n", cells...);
}

void add_times(Json& entry, const std::string& side, const Json& answer) {
  if (answer.contains("times")) {
    const auto times = answer["times"].get<std::vector<double>>();
    entry[side + "_us"] = quantile(times, 0.5);
    entry[side + "_p99_us"] = quantile(times, 0.99);
  }
}

}  // namespace

Json entry_for(const Row& row, const Json& ours, const Json& pytorch) {
  Json entry{{"name", row.name},       {"ours_us", nullptr},         {"baseline_us", nullptr},
             {"ours_p99_us", nullptr}, {"baseline_p99_us", nullptr}, {"target", row.target()},
             {"source", row.source}};
  add_times(entry, "ours", ours);
  add_times(entry, "baseline", pytorch);
  for (const char* key : {"requests_launched", "requests_replayed", "route", "error"}) {
    if (ours.contains(key)) {
      entry[key] = ours[key];
    }
  }
  if (ours.contains("error")) {
    return entry;
  }
  if (pytorch.contains("error")) {
    entry["error"] = "PyTorch: " + pytorch.value("error", "");
  } else if (const auto fault = check_outputs(row, ours["outputs"],
                                              pytorch.is_null() ? pytorch : pytorch["outputs"])) {
    entry["error"] = *fault;
  } else if (!pytorch.is_null()) {
    entry["ratio"] = entry["ours_us"].get<double>() / entry["baseline_us"].get<double>();
    entry["met"] = entry["ratio"] <= row.target();
  }
  return entry;
}

void print_columns() {
  print_cells("row (times in us)", "ours", "PyTorch", "ratio", "target", "", "route");
}

void print_entry(const Json& entry) {
  const char* verdict = entry.contains("error") ? "FAILED" : "";
  if (entry.contains("met")) {
    verdict = entry["met"] ? "met" : "MISSED";
  }
  print_cells(entry.value("name", ""), figure(entry["ours_us"]), figure(entry["baseline_us"]),
              figure(entry.value("ratio", Json())), figure(entry["target"]), verdict,
              entry.value("route", ""));
  if (entry.contains("error")) {
    fmt::print("  {}\n", entry.value("error", ""));
  }
  static_cast<void>(std::fflush(stdout));
}

void summarize(Json& report) {
  std::vector<Json> compared;
  std::size_t failed = 0;
  std::size_t missed = 0;
  double logarithms = 0;
  for (const Json& entry : report["rows"]) {
    if (entry.contains("error")) {
      fmt::print("{}", failed++ == 0 ? "\nThe rows that failed:\n" : "");
      print_entry(entry);
    } else if (entry.contains("ratio")) {
      compared.push_back(entry);
      missed += entry["met"] ? 0 : 1;
      logarithms += std::log(entry["ratio"].get<double>());
    }
  }
  if (compared.empty()) {
    return;
  }
  fmt::print("\nThe worst rows:\n");
  std::ranges::sort(compared, std::greater(),
                    [](const Json& entry) { return entry["ratio"].get<double>(); });
  for (std::size_t rank = 0; rank < compared.size(); ++rank) {
    if (rank < worst_rows || !compared[rank]["met"]) {
      print_entry(compared[rank]);
    }
  }
  const double mean = std::exp(logarithms / static_cast<double>(compared.size()));
  const bool met = mean <= geometric_mean_target;
  report["geometric_mean"] = {{"ratio", mean}, {"target", geometric_mean_target}, {"met", met}};
  fmt::print("\nOf {} rows, {} failed and {} missed their targets.\n", report["rows"].size(),
             failed, missed);
  fmt::print("The geometric mean of {} ratios is {:.3f}, with a target of {}: {}\n",
             compared.size(), mean, geometric_mean_target, met ? "met" : "MISSED");
}

}  // namespace cuactor::bench::wide

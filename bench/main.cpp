// Times cuactor beside hand-written CUDA. docs/performance.md gives the method.

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cuactor/actors/runtime.hpp>

#include "row.hpp"

namespace {

using namespace cuactor;

double quantile(std::vector<double> samples, double fraction) {
  std::ranges::sort(samples);
  return samples[static_cast<std::size_t>(fraction * static_cast<double>(samples.size()))];
}

nlohmann::json run(const std::vector<bench::Row>& rows) {
  Runtime runtime;
  const Device gpu = runtime.open().value();
  fmt::print("{}\n{:<24}{:>10}{:>13}{:>8}{:>12}{:>14}\n", gpu.properties().name,
             "row (times in us)", "ours", "baseline", "ratio", "ours p99", "baseline p99");
  nlohmann::json report{{"version", 1}, {"card", gpu.properties().name}};
  for (const bench::Row& row : rows) {
    const auto [ours, baseline] = row.measure(gpu);
    const double our_median = quantile(ours, 0.5);
    const double baseline_median = quantile(baseline, 0.5);
    fmt::print("{:<24}{:>10.2f}{:>13.2f}{:>8.2f}", row.name, our_median, baseline_median,
               our_median / baseline_median);
    fmt::print("{:>12.2f}{:>14.2f}\n", quantile(ours, 0.99), quantile(baseline, 0.99));
    report["rows"].push_back(
        {{"name", row.name}, {"ours_us", our_median}, {"baseline_us", baseline_median}});
  }
  return report;
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<bench::Row> rows = bench::request_rows();
  std::ranges::move(bench::isolation_rows(), std::back_inserter(rows));
  std::vector<std::string> names(rows.size());
  std::ranges::transform(rows, names.begin(), &bench::Row::name);

  CLI::App app("Times cuactor beside hand-written CUDA, on the first GPU.");
  std::vector<std::string> chosen;
  std::string json_path;
  app.add_option("rows", chosen, "The rows to run; all by default")->check(CLI::IsMember(names));
  app.add_option("--json", json_path, "Also write the medians to this file");
  CLI11_PARSE(app, argc, argv);

  std::erase_if(rows, [&](const bench::Row& row) {
    return !chosen.empty() && std::ranges::count(chosen, row.name) == 0;
  });
  const nlohmann::json report = run(rows);
  if (!json_path.empty() && !(std::ofstream(json_path) << report.dump(2) << '\n' << std::flush)) {
    throw std::runtime_error(json_path + " could not be written");
  }
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  fmt::print(stderr, "cuactor-bench: {}\n", error.what());
  return EXIT_FAILURE;
}

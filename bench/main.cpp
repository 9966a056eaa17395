// Times cuactor beside hand-written CUDA and PyTorch. docs/performance.md gives the method.

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <cuactor/actors/runtime.hpp>

#include "child.hpp"
#include "pytorch.hpp"
#include "report.hpp"
#include "row.hpp"
#include "timing.hpp"

namespace {

using namespace cuactor;
using bench::figure;
using bench::Json;
using bench::quantile;
using bench::Row;

Json measure(const Row& row) try {
  const bench::Clock::time_point start = bench::Clock::now();
  Runtime runtime;
  const Device gpu = runtime.open(row.options).value();
  const auto [ours, baseline, details, remarks] = row.measure(gpu);
  Json result{{"ours_us", quantile(ours, 0.5)},
              {"baseline_us", quantile(baseline, 0.5)},
              {"ours_p99_us", quantile(ours, 0.99)},
              {"baseline_p99_us", quantile(baseline, 0.99)},
              {"requests_launched", gpu.statistics().requests_launched},
              {"requests_replayed", gpu.statistics().requests_replayed},
              {"seconds", bench::microseconds_since(start) / 1e6},
              {"remarks", remarks}};
  for (const auto& [name, value] : details) {
    result["details"][name] = value;
  }
  return result;
} catch (const std::exception& error) {
  return {{"error", error.what()}};
}

/// Runs in a child process: says what the machine is, and then measures rows until one fails.
void measure_rows(std::span<const Row> rows, unsigned row_limit, const bench::Line& line) try {
  // It keeps CUDA's context from being made again for each row.
  Runtime runtime;
  const Device gpu = runtime.open().value();
  line.write(bench::describe_machine(gpu).dump());
  for (const Row& row : rows) {
    alarm(row_limit);
    const Json result = measure(row);
    line.write(result.dump());
    if (result.contains("error")) {
      return;
    }
  }
} catch (const std::exception& error) {
  line.write(Json{{"error", error.what()}}.dump());
}

void print_line(const auto&... cells) {
  fmt::print("{:<25}{:>11}{:>11}{:>8}{:>8} {:<7}{:>11}{:>14}\n", cells...);
  static_cast<void>(std::fflush(stdout));
}

void print_heading(const Json& report) {
  bench::print_machine(report);
  print_line("row (times in us)", "ours", "baseline", "ratio", "target", "", "ours p99",
             "baseline p99");
}

/// Prints a row, and gives its entry in the report.
Json judge(const Row& row, const Json& result) {
  Json entry{{"name", row.name}, {"ours_us", nullptr}, {"baseline_us", nullptr}};
  entry.update(result);
  entry.erase("remarks");
  entry["target"] = row.target ? Json(*row.target) : Json();
  if (result.contains("error")) {
    fmt::print("{:<25}FAILED: {}\n", row.name, result.value("error", ""));
    return entry;
  }
  Json ratio;
  const char* verdict = "";
  if (!result["baseline_us"].is_null()) {
    ratio = result["ours_us"].get<double>() / result["baseline_us"].get<double>();
    if (row.target) {
      entry["met"] = ratio <= *row.target;
      verdict = entry["met"] ? "met" : "MISSED";
    }
  }
  print_line(row.name, figure(result["ours_us"]), figure(result["baseline_us"]), figure(ratio, 3),
             figure(entry["target"], 3), verdict, figure(result["ours_p99_us"]),
             figure(result["baseline_p99_us"]));
  const Json details = result.value("details", Json::object());
  for (const auto& detail : details.items()) {
    fmt::print("  {:<23}{:>11}\n", detail.key(), figure(detail.value()));
  }
  fmt::print("{}", result.value("remarks", ""));
  static_cast<void>(std::fflush(stdout));
  return entry;
}

/// The rows run in a child process, and after a fault, a crash or a hang the rest in a new one.
void run(std::span<const Row> rows, unsigned row_limit, const std::function<void(Json)>& add,
         Json& report) {
  while (!rows.empty()) {
    bench::Child child([&](bench::Line line) { measure_rows(rows, row_limit, line); });
    const auto next = [&]() -> Json {
      if (const std::optional<std::string> answer = child.line().read()) {
        return Json::parse(*answer);
      }
      const int signal = child.finish();
      return {{"error", signal == SIGALRM ? fmt::format("it took more than {} s", row_limit)
                                          : fmt::format("its process ended by signal {}", signal)}};
    };
    const Json machine = next();
    if (machine.contains("error")) {
      throw std::runtime_error(machine.value("error", ""));
    }
    if (!report.contains("card")) {
      report.update(machine);
      print_heading(report);
    }
    for (bool failed = false; !failed && !rows.empty(); rows = rows.subspan(1)) {
      const Json result = next();
      failed = result.contains("error");
      add(judge(rows.front(), result));
    }
  }
}

std::vector<Row> all_rows(const bench::PyTorch& pytorch, const bool& wants_profile) {
  std::vector<Row> rows;
  for (const std::vector<Row>& more :
       {bench::request_rows(), bench::chain_rows(), bench::waiting_rows(), bench::copy_rows(),
        bench::operation_rows(pytorch), bench::network_rows(pytorch),
        bench::imported_rows(pytorch, wants_profile), bench::decoding_rows(pytorch),
        bench::isolation_rows(), bench::batching_rows()}) {
    rows.insert(rows.end(), more.begin(), more.end());
  }
#if BENCH_WITH_SERVING
  std::ranges::copy(bench::serving_rows(pytorch), std::back_inserter(rows));
#endif
  return rows;
}

}  // namespace

int main(int argc, char** argv) try {
  bench::PyTorch pytorch;
  bool wants_profile = false;
  std::vector<Row> rows = all_rows(pytorch, wants_profile);
  std::vector<std::string> names(rows.size());
  std::ranges::transform(rows, names.begin(), &Row::name);

  CLI::App app("Times cuactor beside hand-written CUDA and PyTorch, on the first GPU.");
  std::vector<std::string> chosen;
  std::string json_path;
  unsigned row_limit = 120;
  bool alone = false;
  bool compile_only = false;
  bool pause = false;
  bool own_cudnn = false;
  app.add_option("rows", chosen, "The rows to run; all by default")->check(CLI::IsMember(names));
  app.add_option("--json", json_path, "Also write the results to this file");
  app.add_option("--row-limit", row_limit, "The seconds after which a row fails")
      ->capture_default_str();
  app.add_option("--python", pytorch.python, "The Python that has PyTorch")->capture_default_str();
  app.add_option("--cache", pytorch.cache, "The folder for exports and torch.compile's results");
  auto* skip = app.add_flag("--no-pytorch", alone, "Time cuactor alone in PyTorch's rows");
  app.add_flag("--compile-only", compile_only, "Fill that folder, and time nothing")
      ->excludes(skip);
  app.add_flag("--pause", pause, "Compile, and then wait for Enter before timing");
  app.add_flag("--own-cudnn", own_cudnn, "Do not switch to PyTorch's cuDNN");
  app.add_flag("--profile", wants_profile, "Print where the time of each onnx_ row goes");
  CLI11_PARSE(app, argc, argv);

  std::erase_if(rows, [&](const Row& row) {
    return !chosen.empty() && std::ranges::count(chosen, row.name) == 0;
  });
  std::set<std::string> workloads;
  std::set<std::string> models;
  for (const Row& row : rows) {
    if (!row.workload.empty() && !alone) {
      workloads.insert(row.workload);
    }
    if (!row.exported.empty()) {
      models.insert(row.exported);
    }
  }
  if (!workloads.empty() && !own_cudnn) {
    pytorch.adopt_cudnn(argv);
  }
  pytorch.start(workloads, models);
  for (const Row& row : rows) {
    if (row.prepare && !compile_only) {
      row.prepare();
    }
  }
  pytorch.await_start();
  std::erase_if(rows, [&](const Row& row) {
    return !row.exported.empty() && !pytorch.can_export(row.exported);
  });
  if (compile_only) {
    return workloads.empty() || !pytorch.version().empty() ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  if (pause) {
    fmt::print(stderr, "Ready. Press Enter when the GPU is idle.\n");
    static_cast<void>(std::getchar());
  }

  Json report{{"version", 1}};
  if (!pytorch.version().empty()) {
    report["pytorch"] = pytorch.version();
    report["pytorch_cudnn"] = bench::dotted_cudnn(std::stoul(pytorch.cudnn_version()));
  }
  bool failed = false;
  const auto add = [&](Json entry) {
    failed = failed || entry.contains("error");
    report["rows"].push_back(std::move(entry));
    bench::save(report, json_path);
  };
  run(rows, row_limit, add, report);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
} catch (const std::exception& error) {
  fmt::print(stderr, "cuactor-bench: {}\n", error.what());
  return EXIT_FAILURE;
}

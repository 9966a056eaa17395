// Times the layers in rows.txt beside eager PyTorch. docs/performance.md gives the method.

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "pytorch.hpp"
#include "results.hpp"
#include "side.hpp"
#include "table.hpp"
#include "timing.hpp"

namespace {

using namespace cuactor::bench::wide;
namespace bench = cuactor::bench;
using bench::Json;

struct Options {
  std::vector<std::string> prefixes;
  std::string table = bench::PyTorch::folder() / "wide" / "rows.txt";
  std::string json_path;
  std::string backend = "cuda";
  unsigned row_limit = 60;
  std::size_t together = 8;
  bool shrink = false;
  bool alone = false;
  bool own_cudnn = false;
};

std::vector<Row> chosen_rows(const Options& options) {
  std::vector<Row> rows = read_table(options.table);
  for (const std::string& prefix : options.prefixes) {
    if (std::ranges::none_of(rows, [&](const Row& row) { return row.name.starts_with(prefix); })) {
      throw std::runtime_error("no row's name begins with " + prefix);
    }
  }
  std::erase_if(rows, [&](const Row& row) {
    const auto begins_it = [&](const std::string& prefix) { return row.name.starts_with(prefix); };
    return !options.prefixes.empty() && std::ranges::none_of(options.prefixes, begins_it);
  });
  for (Row& row : rows) {
    row.settings.try_emplace("calls", "20");
    if (options.shrink) {
      shrink(row);
    }
  }
  return rows;
}

/// The two sides, of which PyTorch's may be missing.
class Sides {
 public:
  Sides(const Options& options, const bench::PyTorch& pytorch)
      : ours_([] { return std::make_unique<bench::Child>(serve_our_side); }, options.backend,
              options.row_limit) {
    if (!options.alone) {
      pytorch_.emplace([&] { return pytorch.run_script("wide"); }, options.backend,
                       options.row_limit);
    }
  }

  /// Waits until both have started, and gives the head of the report.
  Json open() {
    Json report{{"version", 1}};
    const Json machine = ours_.answer();
    if (machine.contains("error")) {
      throw std::runtime_error(machine.value("error", ""));
    }
    const Json versions = pytorch_ ? pytorch_->answer() : Json::object();
    if (versions.contains("error")) {
      fmt::print(stderr, "cuactor is timed alone: {}\n", versions.value("error", ""));
      pytorch_.reset();
    } else if (pytorch_) {
      report["pytorch"] = versions["pytorch"];
      report["pytorch_cudnn"] = bench::dotted_cudnn(versions["cudnn"].get<std::size_t>());
    }
    report.update(machine);
    return report;
  }

  /// Both prepare at once. A row that fails in this does so again when it is timed.
  void prepare(std::span<const Row> rows) {
    const Json order{{"prepare", std::vector(rows.begin(), rows.end())}};
    ours_.order(order);
    if (pytorch_) {
      pytorch_->order(order);
      pytorch_->answer();
    }
    ours_.answer();
  }

  /// Each has the device to itself.
  Json time(const Row& row) {
    const bench::Clock::time_point start = bench::Clock::now();
    const auto ask = [&](Side& side) {
      side.order({{"time", row}});
      return side.answer();
    };
    const Json ours = ask(ours_);
    Json entry = entry_for(row, ours, pytorch_ ? ask(*pytorch_) : Json());
    entry["seconds"] = bench::microseconds_since(start) / 1e6;
    return entry;
  }

 private:
  Side ours_;
  std::optional<Side> pytorch_;
};

/// Gives whether every row ran and was right.
bool run(std::span<const Row> rows, const Options& options, const bench::PyTorch& pytorch) {
  Sides sides(options, pytorch);
  Json report = sides.open();
  bench::print_machine(report);
  print_columns();
  bool failed = false;
  for (std::size_t next = 0; next < rows.size(); ++next) {
    if (next % options.together == 0) {
      sides.prepare(rows.subspan(next, std::min(options.together, rows.size() - next)));
    }
    const Json entry = sides.time(rows[next]);
    failed = failed || entry.contains("error");
    print_entry(entry);
    report["rows"].push_back(entry);
    bench::save(report, options.json_path);
  }
  summarize(report);
  bench::save(report, options.json_path);
  return !failed;
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  bench::PyTorch pytorch;
  CLI::App app("Times layers of real models in cuactor and in eager PyTorch, on the first GPU.");
  app.option_defaults()->always_capture_default();
  app.add_option("rows", options.prefixes, "The rows whose names begin so; all by default");
  app.add_option("--table", options.table, "The file that lists the rows");
  app.add_option("--json", options.json_path, "Also write the results to this file");
  app.add_option("--row-limit", options.row_limit, "The seconds after which a row fails");
  app.add_option("--together", options.together, "How many rows are prepared side by side")
      ->check(CLI::PositiveNumber);
  app.add_option("--python", pytorch.python, "The Python that has PyTorch");
  app.add_option("--backend", options.backend, "With the mock, PyTorch runs on the CPU")
      ->check(CLI::IsMember({"cuda", "mock"}));
  app.add_flag("--shrink", options.shrink, "Cut every size down to 8, to try out the rows");
  app.add_flag("--no-pytorch", options.alone, "Time cuactor alone");
  app.add_flag("--own-cudnn", options.own_cudnn, "Do not switch to PyTorch's cuDNN");
  CLI11_PARSE(app, argc, argv);

  const std::vector<Row> rows = chosen_rows(options);
  if (!options.alone && !options.own_cudnn) {
    pytorch.adopt_cudnn(argv);
  }
  return run(rows, options, pytorch) ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  fmt::print(stderr, "cuactor-bench-wide: {}\n", error.what());
  return EXIT_FAILURE;
}

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "steps.hpp"

namespace run {
namespace {

using cuactor::ModelStep;
using std::chrono::nanoseconds;

constexpr std::size_t slowest_shown = 15;

nanoseconds time_of(const ModelStep& step) {
  return step.time.value_or(nanoseconds(0));
}

/// Rows of text in aligned columns. The first two hold each row's time and share, if there are any.
class Table {
 public:
  Table(const Steps& steps, std::vector<std::string> headings) {
    for (const ModelStep& step : steps) {
      total_ += time_of(step);
    }
    add_row({"time", "share"}, std::move(headings));
  }

  void add(nanoseconds time, std::vector<std::string> cells) {
    const double share = 100.0 * time / std::max(total_, nanoseconds(1));
    add_row({format_time(time), fmt::format("{:4.1f}%", share)}, std::move(cells));
  }

  void print(const char* title) const {
    fmt::print("\n{}\n", title);
    for (const std::vector<std::string>& row : rows_) {
      for (std::size_t column = 0; column + 1 < row.size(); ++column) {
        fmt::print("  {:{}}", row[column], widths_[column]);
      }
      fmt::print("  {}\n", row.back());
    }
  }

 private:
  void add_row(const std::vector<std::string>& timing, std::vector<std::string> cells) {
    if (total_.count() > 0) {
      cells.insert(cells.begin(), timing.begin(), timing.end());
    }
    // One long cell must not widen every row.
    constexpr std::size_t widest = 32;
    widths_.resize(cells.size());
    for (std::size_t column = 0; column < cells.size(); ++column) {
      widths_[column] = std::max(widths_[column], std::min(cells[column].size(), widest));
    }
    rows_.push_back(std::move(cells));
  }

  nanoseconds total_{0};
  std::vector<std::vector<std::string>> rows_;
  std::vector<std::size_t> widths_;
};

std::string list_names(const std::vector<std::string>& names, std::size_t most) {
  std::vector<std::string> shown(std::min(names.size(), most));
  std::ranges::transform(std::span(names).first(shown.size()), shown.begin(),
                         cuactor::printable_name);
  const std::size_t rest = names.size() - shown.size();
  return names.empty() ? "-"
                       : fmt::format("{}{}", fmt::join(shown, ", "),
                                     rest == 0 ? "" : fmt::format(" and {} more", rest));
}

void print_first(const char* title, const Steps& steps, std::size_t count, std::size_t names) {
  Table table(steps, {"operator", "output", "requests", "nodes"});
  for (const ModelStep& step : std::span(steps).first(std::min(count, steps.size()))) {
    table.add(time_of(step), {cuactor::printable_name(step.type),
                              fmt::format("{} {}", to_string(step.dtype), to_string(step.shape)),
                              list_names(step.requests, names), list_names(step.nodes, names)});
  }
  table.print(title);
}

struct Sums {
  nanoseconds time{0};
  std::size_t nodes = 0;
  std::size_t steps = 0;
  std::size_t requests = 0;
};

}  // namespace

void print_operators(const Steps& steps) {
  std::map<std::string, Sums> by_type;
  Sums all;
  for (const ModelStep& step : steps) {
    for (Sums* sums : {&by_type[step.type], &all}) {
      sums->time += time_of(step);
      sums->nodes += step.nodes.size();
      sums->steps += 1;
      sums->requests += step.requests.size();
    }
  }
  std::vector<std::pair<std::string, Sums>> rows(by_type.begin(), by_type.end());
  std::ranges::sort(rows, std::greater(), [](const auto& row) {
    return std::pair(row.second.time, row.second.requests);
  });
  rows.emplace_back("(all)", all);

  Table table(steps, {"operator", "nodes", "steps", "requests"});
  for (const auto& [type, sums] : rows) {
    table.add(sums.time, {cuactor::printable_name(type), std::to_string(sums.nodes),
                          std::to_string(sums.steps), std::to_string(sums.requests)});
  }
  table.print("By operator");
}

void print_steps(const Steps& steps) {
  print_first("Steps", steps, steps.size(), SIZE_MAX);
}

void print_slowest(Steps steps) {
  std::ranges::sort(steps, std::greater(), time_of);
  print_first("By node, the slowest; --steps lists all", steps, slowest_shown, 2);
}

std::string format_time(nanoseconds time) {
  const auto micro = std::chrono::duration<double, std::micro>(time).count();
  if (micro < 1e3) {
    return fmt::format("{:.1f} us", micro);
  }
  return micro < 1e6 ? fmt::format("{:.2f} ms", micro / 1e3) : fmt::format("{:.2f} s", micro / 1e6);
}

}  // namespace run

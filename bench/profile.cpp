#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "profile.hpp"

namespace cuactor::bench {
namespace {

struct StepGroup {
  std::string name;
  int steps = 0;
  double microseconds = 0;
};

/// A table of the slowest groups of steps that `name_of` gives the same name.
std::string slowest_groups(const std::vector<ModelStep>& steps, const char* heading,
                           std::string (*name_of)(const ModelStep&)) {
  constexpr std::size_t most_lines = 12;
  std::vector<StepGroup> groups;
  double total = 0;
  for (const ModelStep& step : steps) {
    if (step.requests.empty() || !step.time) {
      continue;
    }
    const std::string name = name_of(step);
    auto group = std::ranges::find(groups, name, &StepGroup::name);
    if (group == groups.end()) {
      group = groups.insert(group, {name});
    }
    const double time = std::chrono::duration<double, std::micro>(*step.time).count();
    ++group->steps;
    group->microseconds += time;
    total += time;
  }
  std::ranges::sort(groups, std::greater{}, &StepGroup::microseconds);
  groups.resize(std::min(groups.size(), most_lines));

  std::string table = fmt::format("  {:>7} share steps  {}, of {:.0f} us\n", "us", heading, total);
  for (const StepGroup& group : groups) {
    table += fmt::format("  {:>7.0f} {:>4.0f}% {:>5}  {}\n", group.microseconds,
                         100 * group.microseconds / total, group.steps, group.name);
  }
  return table;
}

}  // namespace

std::string summarize_profile(const std::vector<ModelStep>& steps) {
  const auto operator_of = [](const ModelStep& step) { return step.type; };
  const auto kind_of = [](const ModelStep& step) {
    return fmt::format("{} {} [{}]: {}", step.type, to_string(step.dtype),
                       fmt::join(step.shape, ", "), fmt::join(step.requests, ", "));
  };
  return slowest_groups(steps, "by operator", operator_of) +
         slowest_groups(steps, "by kind", kind_of);
}

}  // namespace cuactor::bench

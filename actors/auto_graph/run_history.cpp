#include <algorithm>
#include <chrono>
#include <utility>

#include <cuactor/actors/auto_graph/run_history.hpp>

namespace cuactor::detail {
namespace {

constexpr std::size_t most_forms = 64;
constexpr std::size_t most_graphs = 64;
constexpr std::size_t most_graphs_per_form = 16;
constexpr std::chrono::milliseconds longest_brief_run{2};

}  // namespace

RunForm* RunHistory::find(std::uint64_t form) {
  if (const auto known = std::ranges::find(forms_, form, &RunForm::form); known != forms_.end()) {
    forms_.splice(forms_.begin(), forms_, known);
    return &*known;
  }
  if (std::exchange(seen_[form % seen_.size()], form) != form) {
    return nullptr;
  }
  if (forms_.size() == most_forms) {
    forms_.pop_back();
  }
  return &forms_.emplace_front(RunForm{.form = form});
}

void RunHistory::add(RunForm& form, std::shared_ptr<CapturedRun> graph) {
  form.graphs.push_front(std::move(graph));
  std::size_t room = most_graphs;
  for (RunForm& each : forms_) {
    each.graphs.resize(std::min({each.graphs.size(), most_graphs_per_form, room}));
    room -= each.graphs.size();
  }
}

void RunHistory::earn(std::size_t requests) {
  credit_ = std::min(credit_ + requests, most_credit);
}

bool RunHistory::afford_capture(std::size_t requests) {
  const bool can = credit_ >= requests * price_per_request;
  credit_ -= can ? requests * price_per_request : 0;
  return can;
}

void RunHistory::watch(std::uint64_t form, std::uint64_t first, std::uint64_t last) {
  watches_.push_back({form, first, last});
}

void RunHistory::note_progress(std::uint64_t launched, std::uint64_t finished) {
  while (!watches_.empty()) {
    Watch& watch = watches_.front();
    if (!watch.start && launched >= watch.last && finished + 1 >= watch.first) {
      watch.start = Clock::now();
    }
    if (!watch.start || finished < watch.last) {
      return;
    }
    if (const auto known = std::ranges::find(forms_, watch.form, &RunForm::form);
        known != forms_.end()) {
      known->is_brief = Clock::now() - *watch.start < longest_brief_run;
    }
    watches_.pop_front();
  }
}

}  // namespace cuactor::detail

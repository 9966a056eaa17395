#include <chrono>

#include <fmt/format.h>

#include "loader.hpp"
#include "report.hpp"

namespace serve {

void Loader::begin(const std::vector<cuactor::StoredModel>& models, Signals& signals) {
  for (const cuactor::StoredModel& model : models) {
    if (revisions_[model.name] != model.revision) {
      loads_.push_back({model.name, model.revision, folders_.load(repository_, model)});
    }
  }
  for (const Load& load : loads_) {
    while (!load.done.ready() && !repository_.status({load.name}) && !signals.asks_to_stop()) {
      signals.wait_for(std::chrono::milliseconds(1));
    }
  }
}

std::size_t Loader::finish(Signals& signals) {
  std::size_t failures = 0;
  const auto report_if_done = [&](const Load& load) {
    if (!load.done.ready()) {
      return false;
    }
    if (const cuactor::Result<void>& loaded = load.done.get()) {
      revisions_[load.name] = load.revision;
      say_model(repository_, load.name);
    } else {
      ++failures;
      revisions_.erase(load.name);
      complain(fmt::format("cannot load {}: {}", load.name, loaded.error().message));
    }
    return true;
  };
  while (true) {
    std::erase_if(loads_, report_if_done);
    if (loads_.empty() || signals.asks_to_stop()) {
      return failures;
    }
    signals.wait_for(std::chrono::milliseconds(10));
  }
}

}  // namespace serve

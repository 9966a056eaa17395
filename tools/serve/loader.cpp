#include <chrono>

#include "loader.hpp"
#include "report.hpp"

namespace serve {

void Loader::begin(const std::vector<cuactor::StoredModel>& models) {
  for (const cuactor::StoredModel& model : models) {
    if (revisions_[model.name] != model.revision) {
      loads_.push_back({model.name, model.revision, folders_.load(repository_, model)});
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
      complain("cannot load " + loaded.error().message);  // It begins with the model's name.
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

#include <cuactor/messages/tensor/failure_marks.hpp>

namespace cuactor::detail {

// Successive marks of one cause share a label, so that they merge where they touch. No other cause
// is between them in age, so no read can tell.
void FailureMarks::mark(const Layout& region, const std::shared_ptr<const Error>& cause) {
  if (causes_.empty()) {
    causes_.emplace(0, cause);
  } else if (const auto& [label, latest] = *causes_.rbegin(); latest != cause) {
    causes_.emplace(label + 1, cause);
  }
  assign(region, causes_.rbegin()->first);
}

std::shared_ptr<const Error> FailureMarks::oldest_cause_in(const Layout& region) const {
  const auto found = causes_.find(elements_.lowest_in(region));
  return found == causes_.end() ? nullptr : found->second;
}

void FailureMarks::assign(const Layout& region, ElementMap::Label label) {
  for (const ElementMap::Label vanished : elements_.assign(region, label)) {
    causes_.erase(vanished);
  }
}

}  // namespace cuactor::detail

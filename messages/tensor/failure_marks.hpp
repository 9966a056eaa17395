#pragma once

#include <map>
#include <memory>

#include <cuactor/base/error.hpp>
#include <cuactor/messages/tensor/element_map.hpp>

namespace cuactor::detail {

/// The elements of one buffer that failed requests were to write, each with its cause.
class FailureMarks {
 public:
  /// Replaces earlier marks in `region`, which must have elements.
  void mark(const Layout& region, const std::shared_ptr<const Error>& cause);
  void unmark(const Layout& region) { assign(region, ElementMap::none); }
  /// Null if nothing is marked there.
  [[nodiscard]] std::shared_ptr<const Error> oldest_cause_in(const Layout& region) const;
  [[nodiscard]] bool empty() const { return elements_.empty(); }

 private:
  void assign(const Layout& region, ElementMap::Label label);

  /// A later mark has a higher label.
  ElementMap elements_;
  /// For the labels that some element has.
  std::map<ElementMap::Label, std::shared_ptr<const Error>> causes_;
};

}  // namespace cuactor::detail

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <cuactor/base/error.hpp>

namespace cuactor {

namespace detail {

/// Null for none.
using Label = std::shared_ptr<const std::string>;

/// That of this thread's innermost `RequestLabel`.
Label current_label();

/// `error`, with "label: request: " before its message.
Error about_request(const Label& label, std::string_view request, const Error& error);

}  // namespace detail

/// Labels the requests that this thread sends or records, until the end of the scope. The label is
/// in a request's span of a trace, and at the start of its error's message. Metrics ignore it.
///
/// An inner label takes the place of an outer one, and an empty one stands for none. Continuations
/// do not inherit it, so do not hold one across `co_await`.
class [[nodiscard]] RequestLabel {
 public:
  explicit RequestLabel(std::string_view text);
  ~RequestLabel();
  RequestLabel(const RequestLabel&) = delete;
  RequestLabel& operator=(const RequestLabel&) = delete;

 private:
  std::unique_ptr<detail::Label> outer_;
};

}  // namespace cuactor

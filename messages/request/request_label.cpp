#include <utility>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/request/request_label.hpp>

namespace cuactor {
namespace {

/// It owns its label, so nothing dangles if a guard ends on another thread. It is a plain pointer,
/// since requests are still sent after a thread's objects are destroyed.
constinit thread_local detail::Label* label_of_thread = nullptr;

}  // namespace

detail::Label detail::current_label() {
  return label_of_thread == nullptr ? nullptr : *label_of_thread;
}

Error detail::about_request(const Label& label, std::string_view request, const Error& error) {
  return label ? within(*label, within(request, error)) : within(request, error);
}

RequestLabel::RequestLabel(std::string_view text)
    : outer_(std::exchange(label_of_thread,
                           text.empty() ? nullptr
                                        : new detail::Label(std::make_shared<const std::string>(
                                              detail::printable(text))))) {}

RequestLabel::~RequestLabel() {
  delete std::exchange(label_of_thread, outer_.release());
}

}  // namespace cuactor

#include <utility>

#include <cuactor/actors/exit_hook.hpp>
#include <cuactor/actors/handles/handles.hpp>
#include <cuactor/actors/runtime.hpp>
#include <cuactor/actors/runtime_state.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor {

Runtime::Runtime(const RuntimeOptions& options)
    : state_(std::make_shared<detail::RuntimeState>(nullptr, options)) {
  detail::stop_at_exit(state_);
}

Runtime::Runtime(caf::actor_system& system, const RuntimeOptions& options)
    : state_(std::make_shared<detail::RuntimeState>(&system, options)) {
  detail::stop_at_exit(state_);
}

Runtime::Runtime(Runtime&& other) noexcept = default;

Runtime& Runtime::operator=(Runtime&& other) noexcept {
  Runtime replaced(std::move(other));
  state_.swap(replaced.state_);
  return *this;
}

Runtime::~Runtime() {  // NOLINT(bugprone-exception-escape): only when out of host memory
  shutdown();
}

Result<Device> Runtime::open(const DeviceOptions& options) {
  if (!state_) {
    return Error{ErrorCode::shut_down, "Runtime::open: this runtime was moved from"};
  }
  const auto record = state_->open(options);
  if (!record) {
    return detail::within("Runtime::open", record.error());
  }
  return detail::Handles::device(**record);
}

void Runtime::shutdown(const ShutdownOptions& options) {
  if (state_) {
    state_->shutdown(options);
  }
}

detail::RuntimeState* detail::Handles::state(Runtime& runtime) {
  return runtime.state_.get();
}

}  // namespace cuactor

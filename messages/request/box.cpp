#include <algorithm>
#include <utility>

#include <cuactor/base/free_list.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/request/cancel_state.hpp>
#include <cuactor/messages/request/recording.hpp>
#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {
namespace {

class RefusedBox final : public Box {
 public:
  explicit RefusedBox(const char* name) : Box(name, {}) {}
  [[nodiscard]] bool is_brief() const override { return true; }

 private:
  Result<Progress> enqueue(Launcher& /*launcher*/) override { return Progress::skipped; }
  void settle(const Result<void>& /*outcome*/, bool /*device_is_done*/) override {}
};

/// A request that is withdrawn settles at once, and stays in the order to set its marks.
class RequestCancelState final : public CancelState {
 public:
  RequestCancelState(Box& box, const SendOptions& options, std::shared_ptr<SubmitQueue> stream)
      : CancelState(options, {.cancelled = "it was cancelled before it started",
                              .expired = "its deadline passed before it started"}),
        box_(&box),
        stream_(std::move(stream)) {}

 private:
  void settle_withdrawn(const Error& error) override { box_->withdraw(error); }
  // It may be waiting for this request's plan.
  void wake_actor() override { stream_->wake(); }

  Box* box_;
  std::shared_ptr<SubmitQueue> stream_;
};

}  // namespace

Box::Box(const char* name, std::span<const Field> fields)
    : name_(name), parts_(FreeList<Parts>::take()) {
  parts_->operands.reserve(fields.size());
  parts_->arguments.tensors.reserve(fields.size());
  for (const Field& field : fields) {
    TensorRef& tensor = *field.tensor;
    parts_->arguments.tensors.push_back({tensor.layout, nullptr, tensor.dtype, tensor.is_set()});
    parts_->operands.push_back(
        {field.role, std::move(tensor.storage), std::move(tensor.defect), tensor.read_only});
  }
}

Box::~Box() {
  constexpr std::size_t most_tensors = 8;
  constexpr std::size_t most_bytes = 512;
  Arguments& held = parts_->arguments;
  if (held.tensors.capacity() > most_tensors || held.parameter_bytes.capacity() > most_bytes) {
    delete parts_;
    return;
  }
  parts_->operands.clear();
  held.tensors.clear();
  held.parameter_bytes.clear();
  held.custom_plan.reset();
  FreeList<Parts>::give(parts_);
}

void Box::prefetch(const Box& box, int depth) {
  const auto fetch = [](const void* start, std::size_t bytes) {
    for (std::size_t line = 0; start != nullptr && line < std::min<std::size_t>(bytes, 512);
         line += 64) {
      __builtin_prefetch(static_cast<const char*>(start) + line, 1);
    }
  };
  if (depth == 0) {
    fetch(&box, sizeof box + 63);
  } else if (depth == 1) {
    fetch(box.parts_, sizeof(Parts) + 63);
    fetch(box.answer_, sizeof(FutureState<void>));
  } else {
    const std::vector<TensorView>& tensors = box.arguments().tensors;
    const std::vector<std::byte>& parameters = box.arguments().parameter_bytes;
    fetch(box.operands().data(), std::span(box.operands()).size_bytes());
    fetch(tensors.data(), std::span(tensors).size_bytes());
    fetch(parameters.data(), parameters.size());
  }
}

bool Box::is_small() const {
  return std::ranges::all_of(parts_->arguments.tensors, [](const TensorView& tensor) {
    return tensor.bytes() <= 256U << 10U;
  });
}

bool Box::has_work() const {
  if (kind() == nullptr || kind()->kernel == nullptr) {
    return false;
  }
  bool has_output = false;
  for (std::size_t index = 0; index < parts_->operands.size(); ++index) {
    if (parts_->operands[index].storage && parts_->operands[index].is_written()) {
      if (parts_->arguments.tensors[index].count() > 0) {
        return true;
      }
      has_output = true;
    }
  }
  return !has_output;
}

void Box::obey(const SendOptions& options, std::shared_ptr<SubmitQueue> stream) {
  if (options.deadline || options.stop.stop_possible()) {
    stream->observe(*this);  // First, since it may be withdrawn at once.
    cancel_state_ = std::make_shared<RequestCancelState>(*this, options, std::move(stream));
    cancel_state_->watch();
  }
}

Result<void> Box::status() const {
  return cancel_state_ ? cancel_state_->status() : Result<void>{};
}

Result<void> Box::claim() {
  if (const Result<void> claimed = cancel_state_ ? cancel_state_->claim() : Result<void>{};
      !claimed) {
    return named(claimed.error());
  }
  return {};
}

void Box::unclaim() {
  if (cancel_state_ && !committed_ && !has_begun()) {
    cancel_state_->unclaim();
  }
}

void Box::withdraw(const Error& error) {
  if (listener_) {
    listener_->withdrawn(error);
  }
  settle(named(error), true);
}

void Box::close(const Result<void>& outcome) {
  if (const std::shared_ptr<CancelState> cancel_state = std::exchange(cancel_state_, nullptr)) {
    cancel_state->close();
  }
  if (listener_) [[unlikely]] {
    std::exchange(listener_, nullptr)->ended(outcome);
  }
}

void Box::record(SubmitQueue& branch) {
  const Result<void> added = branch.recording()->add(branch, *this);
  finish(added ? added : named(added.error()));
}

Result<void> Box::resolve(std::uint64_t generation) {
  for (std::size_t index = 0; index < parts_->operands.size(); ++index) {
    const Operand& operand = parts_->operands[index];
    const TensorView& tensor = parts_->arguments.tensors[index];
    if (!operand.storage) {
      continue;
    }
    if (operand.storage->is_from_before(generation)) {
      return stale_tensor(operand.role.name, *operand.storage, generation);
    }
    if (const auto& cause = operand.storage->allocation_failure()) {
      return caused_by(ErrorCode::dependency_failed,
                       fmt::format("{} was not allocated", operand.role.name), cause);
    }
    if (auto cause = operand.is_read() ? operand.storage->failure_in(tensor) : nullptr) {
      return caused_by(
          ErrorCode::dependency_failed,
          fmt::format("{} was to be written by a request that failed", operand.role.name),
          std::move(cause));
    }
    if (operand.is_written() && is_sequence()) {
      // If the request fails after all, this is marked again.
      operand.storage->unmark(tensor);
    }
  }
  locate();
  resolved_ = true;
  return {};
}

void Box::locate() {
  for (std::size_t index = 0; index < operands().size(); ++index) {
    const std::shared_ptr<Storage>& storage = operands()[index].storage;
    TensorView& tensor = parts_->arguments.tensors[index];
    if (std::byte* address = storage ? storage->address() : nullptr) {
      tensor.data = address + (static_cast<std::size_t>(tensor.offset) * size_of(tensor.dtype));
    }
  }
}

Result<Progress> Box::launch(Launcher& launcher) {
  Result<Progress> progress = guarded([&]() -> Result<Progress> {
    if (!resolved_) {
      CUACTOR_TRY(resolve(launcher.generation()));
    }
    return enqueue(launcher);
  });
  return progress ? std::move(progress) : named(progress.error());
}

void Box::update_marks(const Result<void>& outcome, std::uint64_t generation) {
  std::shared_ptr<const Error> cause;
  if (!outcome) {
    const Error& error = outcome.error();
    cause = error.code == ErrorCode::dependency_failed && error.cause
                ? error.cause
                : std::make_shared<const Error>(error);
  }
  for (std::size_t index = 0; index < parts_->operands.size(); ++index) {
    const Operand& operand = parts_->operands[index];
    if (operand.storage && operand.is_written() && !operand.storage->is_from_before(generation)) {
      if (cause) {
        operand.storage->mark(parts_->arguments.tensors[index], cause);
      } else {
        operand.storage->unmark(parts_->arguments.tensors[index]);
      }
    }
  }
}

void Box::give_up(const Error& error) {
  close(error);
  settle(error, false);
}

void Box::finish(const Result<void>& outcome) {
  close(outcome);
  // First, so that whoever sees the future settle finds the memory free.
  parts_->operands.clear();
  name_ = "";  // It may be the custom plan's.
  parts_->arguments.custom_plan.reset();
  settle(outcome, true);
}

void count_refusal(SubmitQueue& queue, const char* name, const Error& error) {
  if (queue.recording() == nullptr) {
    RefusedBox box(name);
    queue.share()->observe(box);
    box.finish(error);
  }
}

}  // namespace cuactor::detail

// The checks that every request passes on its sender's thread, and what becomes of one that fails.

#include <string>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/request/recording.hpp>
#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/tensor/overlap.hpp>
#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {
namespace {

/// A base, so that it is made before the box that points into it.
struct Name {
  std::string text;
};

/// Stands in the order to mark one region, as for a request that was refused.
class MarkBox final : private Name, public Box {
 public:
  MarkBox(const char* name, const Field& output, Error error)
      : Name{name}, Box(text.c_str(), {&output, 1}), error_(std::move(error)) {}
  [[nodiscard]] bool is_brief() const override { return true; }
  [[nodiscard]] Purpose purpose() const override { return Purpose::mark; }

 private:
  Result<Progress> enqueue(Launcher& /*launcher*/) override { return error_; }
  void settle(const Result<void>& /*outcome*/, bool /*device_is_done*/) override {}

  Error error_;
};

Error unusable(const char* name, const std::shared_ptr<const Error>& defect) {
  return defect ? caused_by(ErrorCode::invalid_argument,
                            fmt::format("{} is not a valid tensor", name), defect)
                : invalid("{} is not set", name);
}

/// Whether it exists only in a recording, and `queue` is not part of that.
bool is_in_other_recording(const Storage& storage, SubmitQueue& queue) {
  const std::uint64_t maker = storage.recording();
  return maker != 0 && (queue.recording() == nullptr || queue.recording()->id() != maker);
}

Result<void> check_operand(const Operand& operand, SubmitQueue& queue) {
  const char* name = operand.role.name;
  if (operand.defect || !operand.storage) {
    return operand.role.optional && !operand.defect ? Result<void>{}
                                                    : unusable(name, operand.defect);
  }
  return check_storage(name, *operand.storage, queue);
}

std::string describe(const Layout& layout) {
  return fmt::format("shape {}, strides {}, offset {}", layout.shape, layout.strides,
                     layout.offset);
}

Result<void> check_output(std::span<const Operand> operands, const Arguments& arguments,
                          std::size_t written) {
  const Operand& output = operands[written];
  const Layout& region = arguments.tensors[written];
  if (output.read_only) {
    return invalid("{} is written, but it was borrowed read-only; write to a copy instead",
                   output.role.name);
  }
  if (may_repeat_elements(region)) {
    return invalid("{} is written, but its elements overlap ({})", output.role.name,
                   describe(region));
  }
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const Operand& other = operands[index];
    const Layout& layout = arguments.tensors[index];
    if (index == written || other.storage != output.storage ||
        (other.role.in_place && is_same_view(region, layout))) {
      continue;
    }
    if (may_overlap(region, layout)) {
      return invalid("{} ({}) overlaps {} ({})", output.role.name, describe(region),
                     other.role.name, describe(layout));
    }
  }
  return {};
}

Result<void> check(const Box& box, SubmitQueue& queue) {
  for (const Operand& operand : box.operands()) {
    CUACTOR_TRY(check_operand(operand, queue));
  }
  CUACTOR_TRY(box.check());
  return box.is_sequence() ? Result<void>{} : check_aliasing(box.operands(), box.arguments());
}

}  // namespace

Result<void> check_storage(const char* name, const Storage& storage, SubmitQueue& queue) {
  if (&storage.home().services() != &queue.services()) {
    return invalid("{} belongs to another device", name);
  }
  if (is_in_other_recording(storage, queue)) {
    return invalid(
        "{} was made in the recording of a graph, which has failed or not yet ended; only "
        "requests that are sent to that recording's Recorder can use it",
        name);
  }
  if (storage.is_stale()) {
    return stale_tensor(name, storage, queue.services().generation());
  }
  return {};
}

void fail_bypassed_recording(SubmitQueue& queue, const char* request, const char* tensor,
                             const Storage* storage) {
  if (storage == nullptr || !is_in_other_recording(*storage, queue)) {
    return;
  }
  if (const std::shared_ptr<Recording> maker = storage->maker()) {
    maker->fail(
        invalid("{}: {} exists only in this recording, but the request went to {}; send it to this "
                "recording's Recorder, or after record_graph has returned",
                request, tensor,
                queue.recording() == nullptr ? "a device or stream" : "another recording"));
  }
}

void refuse(SubmitQueue& queue, Box& box, const Error& error) {
  Error named = box.named(error);
  if (Recording* recording = queue.recording()) {
    named = recording->refuse(named);
  } else {
    queue.share()->observe(box);
  }
  for (const Operand& operand : box.operands()) {
    fail_bypassed_recording(queue, box.name(), operand.role.name, operand.storage.get());
  }
  if (box.purpose() == Purpose::allocation) {
    box.operands()[0].storage->refuse(named);
  }
  for (std::size_t index = 0; queue.marks_refusals() && index < box.operands().size(); ++index) {
    if (box.operands()[index].read_only) {
      continue;  // It keeps its values, and no write could ever clear a mark there.
    }
    const std::shared_ptr<Storage>& storage = box.operands()[index].storage;
    if (storage && box.operands()[index].is_written() && storage->recording() == 0 &&
        !storage->was_refused() && !storage->is_stale()) {
      // A buffer's order is kept by its own device.
      SubmitQueue& home = storage->home();
      send_mark(&home == &queue.home() ? *queue.share() : home, box.name(),
                {.storage = storage, .layout = box.arguments().tensors[index]}, error);
    }
  }
  box.finish(named);
}

Result<void> check_aliasing(std::span<const Operand> operands, const Arguments& arguments) {
  for (std::size_t index = 0; index < operands.size(); ++index) {
    if (operands[index].storage && operands[index].is_written()) {
      CUACTOR_TRY(check_output(operands, arguments, index));
    }
  }
  return {};
}

void send_mark(SubmitQueue& queue, const char* name, TensorRef region, const Error& error) {
  queue.enqueue(
      std::make_unique<MarkBox>(name, Field{{"a tensor", Access::write}, &region}, error));
}

Result<void> check_usable(const char* name, const TensorRef& tensor) {
  return tensor.storage && !tensor.defect ? Result<void>{} : unusable(name, tensor.defect);
}

Result<void> QueueProxy::offer(std::unique_ptr<Box>& box) {
  enqueue(std::move(box));
  return {};
}

void dispatch(SubmitQueue& queue, std::unique_ptr<Box> box) {
  if (const Result<void> checked = guarded([&] { return check(*box, queue); })) {
    queue.enqueue(std::move(box));
  } else {
    refuse(queue, *box, checked.error());
  }
}

}  // namespace cuactor::detail

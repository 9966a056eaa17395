#include <algorithm>
#include <cstring>
#include <unordered_set>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/device/backends.hpp>
#include <cuactor/device/mock/mock_stream.hpp>
#include <cuactor/kernels/copy/copy.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/tensor/shapes.hpp>
#include <cuactor/messages/tensor/storage.hpp>
#include <cuactor/models/specialize/evaluator.hpp>

namespace cuactor::detail::ir {
namespace {

/// Zeroed, and aligned for any element.
Memory host_memory(std::size_t bytes) {
  return std::make_shared<std::max_align_t[]>((bytes / sizeof(std::max_align_t)) + 1);
}

class FirstError final : public CompletionListener {
 public:
  explicit FirstError(std::optional<Error>& first) : first_(&first) {}

  void withdrawn(const Error& /*error*/) override {}
  void ended(const Result<void>& outcome) override {
    if (!outcome && !*first_) {
      // A view that could not be made says more than the request that was given it.
      *first_ = outcome.error().cause ? *outcome.error().cause : outcome.error();
    }
  }

 private:
  std::optional<Error>* first_;
};

}  // namespace

class Evaluator::Queue final : public SubmitQueue, public std::enable_shared_from_this<Queue> {
 public:
  Queue(SubmitQueue& device, std::int64_t most)
      : SubmitQueue(device.services()), most_elements(most), device_(device.home().share()) {}

  void enqueue(std::unique_ptr<Box> box) override {
    observe(*box);
    const Result<void> outcome = guarded([&] { return evaluate(*box); });
    box->finish(outcome ? outcome : within(box->name(), outcome.error()));
  }
  Result<void> offer(std::unique_ptr<Box>& box) override {
    enqueue(std::move(box));
    return {};
  }
  void observe(Box& box) override { box.set_listener(std::make_unique<FirstError>(error)); }
  [[nodiscard]] bool marks_refusals() const override { return false; }
  [[nodiscard]] std::shared_ptr<Strand> strand() const override { return device_->strand(); }
  [[nodiscard]] std::shared_ptr<Budget> budget() const override { return nullptr; }
  SubmitQueue& home() override { return *device_; }
  std::shared_ptr<SubmitQueue> share() override { return shared_from_this(); }

  std::int64_t most_elements;
  std::optional<Error> error;
  std::vector<std::string> requests;
  /// The buffers that have host memory, and hold their true values there.
  std::unordered_set<std::shared_ptr<Storage>> known;

 private:
  Result<void> evaluate(Box& box) {
    if (box.purpose() == Purpose::allocation) {
      if (const TensorView& tensor = box.arguments().tensors[0]; tensor.count() <= most_elements) {
        box.operands()[0].storage->set_memory(host_memory(tensor.bytes()));
        known.insert(box.operands()[0].storage);
      }
      return {};
    }
    if (box.kind() == nullptr && !box.upload_source()) {
      return invalid("an operator cannot send this, since it may be recorded in a graph");
    }
    requests.emplace_back(box.name());
    if (can_run(box)) {
      box.locate();
      return run(box);
    }
    for (const Operand& operand : box.operands()) {
      if (operand.is_written()) {
        known.erase(operand.storage);
      }
    }
    return {};
  }

  [[nodiscard]] bool can_run(const Box& box) const {
    for (std::size_t index = 0; index < box.operands().size(); ++index) {
      const std::shared_ptr<Storage>& storage = box.operands()[index].storage;
      // A view of a few elements can repeat them any number of times.
      if (storage &&
          (!known.contains(storage) || box.arguments().tensors[index].count() > most_elements)) {
        return false;
      }
    }
    return !box.arguments().custom_plan && (box.kind() == nullptr || !box.kind()->draws);
  }

  Result<void> run(Box& box) {
    if (const std::optional<const void*> source = box.upload_source()) {
      const TensorView& to = box.arguments().tensors[0];
      copy_on_host({Layout::packed(to.shape), const_cast<void*>(*source), to.dtype}, to);
      return {};
    }
    if (!box.has_work()) {
      return {};
    }
    std::unique_ptr<Plan> plan;
    if (const Kernel& kernel = *box.kind()->kernel; kernel.needs_plan(Backend::mock)) {
      plan = kernel.build(*context_, box.arguments()).value();
    }
    const Memory workspace = plan ? host_memory(plan->workspace_bytes()) : nullptr;
    MockStream::Kernels kernels;
    MockStream stream(fault_, kernels);
    CUACTOR_TRY(box.enqueue_work(stream, plan.get(), workspace.get()));
    for (const auto& kernel : kernels) {
      kernel();
    }
    return {};
  }

  std::shared_ptr<SubmitQueue> device_;
  std::shared_ptr<Context> context_ = open_mock({.backend = Backend::mock}).value();
  std::shared_ptr<MockFault> fault_ = std::make_shared<MockFault>();
};

Evaluator::Evaluator(const Sender& device, std::int64_t most_elements)
    : Sender(std::make_shared<Queue>(Senders::queue(device), most_elements)) {}

Evaluator::Queue& Evaluator::state() const {
  return static_cast<Queue&>(queue());
}

AnyTensor Evaluator::unknown(DType dtype, const Dims& shape) const {
  const Layout layout = packed_layout(shape, Format::row_major, dtype).value();
  const auto storage = std::make_shared<Storage>(queue().home().share(), layout.count());
  storage->set_ready(Futures::settled(Result<void>{}));
  return Tensors::wrap<Any>({.storage = storage, .layout = layout, .dtype = dtype});
}

AnyTensor Evaluator::known(const HostArray& values) const {
  AnyTensor tensor = unknown(values.dtype(), values.shape());
  if (tensor.size() <= state().most_elements) {
    const std::shared_ptr<Storage>& storage = Tensors::ref(tensor).storage;
    storage->set_memory(host_memory(values.bytes().size()));
    std::ranges::copy(values.bytes(), storage->address());
    state().known.insert(storage);
  }
  return tensor;
}

std::optional<HostArray> Evaluator::values_of(const AnyTensor& tensor) const {
  const TensorRef& ref = Tensors::ref(tensor);
  if (tensor.size() == 0) {
    return HostArray(tensor.dtype(), tensor.shape(), {});
  }
  if (tensor.size() > state().most_elements || !state().known.contains(ref.storage)) {
    return std::nullopt;
  }
  const std::size_t width = size_of(ref.dtype);
  std::vector<std::byte> bytes(static_cast<std::size_t>(tensor.size()) * width);
  std::byte* first = ref.storage->address() + (static_cast<std::size_t>(ref.layout.offset) * width);
  copy_on_host({ref.layout, first, ref.dtype},
               {Layout::packed(tensor.shape()), bytes.data(), ref.dtype});
  return HostArray(ref.dtype, tensor.shape(), std::move(bytes));
}

void Evaluator::check() const {
  if (state().error) {
    throw Exception(*state().error);
  }
}

const std::vector<std::string>& Evaluator::requests() const {
  return state().requests;
}

void Evaluator::clear() const {
  state().error.reset();
  state().requests.clear();
  state().known.clear();
}

}  // namespace cuactor::detail::ir

#include <algorithm>
#include <mutex>
#include <numeric>
#include <utility>

#include <cuactor/base/async/strand.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/mock/mock_stream.hpp>
#include <cuactor/messages/custom/custom.hpp>
#include <cuactor/messages/custom/user_ops.hpp>
#include <cuactor/messages/queue/submit_queue.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor {
namespace detail {

class CustomRequestPlan final : public CustomPlan {
 public:
  CustomRequestPlan(Custom custom, Backend backend)
      : custom_(std::move(custom)), backend_(backend) {
    described_ = guarded([this]() -> Result<void> {
      custom_.describe(description_);
      return {};
    });
  }

  /// For an isolated device, before it is checked.
  void pack_for(const RemoteDispatcher& dispatcher) {
    crossing_ = guarded([&]() -> Result<void> {
      if (custom_.obstacle != nullptr) {
        return failure(ErrorCode::unsupported, "it cannot cross to an isolated device's worker: {}",
                       custom_.obstacle);
      }
      op_ = user_op_id(custom_);
      CUACTOR_TRY(dispatcher.admit(op_));
      Packer packer;
      custom_.carry(packer);
      members_ = std::move(packer.packed());
      return {};
    });
  }

  /// In a worker: whether it describes itself as it did in the parent.
  [[nodiscard]] Result<void> matches(const Arguments& arguments) const {
    CUACTOR_TRY(described_);
    const auto same = [](const auto& entry, const TensorView& tensor) {
      return entry->tensor_.is_set() == tensor.present &&
             (!tensor.present || entry->tensor_.layout.shape == tensor.shape);
    };
    if (!std::ranges::equal(description_.entries_, arguments.tensors, same)) {
      return Error{ErrorCode::unsupported,
                   "it declares other tensors in the worker, so members() does not list all its "
                   "data, or the worker has another version of it"};
    }
    return {};
  }

  /// Points into `tensors`, which it fills.
  std::vector<Field> fields(std::vector<TensorRef>& tensors) const {
    std::vector<Field> fields;
    fields.reserve(description_.entries_.size());
    tensors.reserve(description_.entries_.size());
    for (const auto& entry : description_.entries_) {
      fields.push_back({entry->role_, &tensors.emplace_back(entry->tensor_)});
    }
    return fields;
  }

  [[nodiscard]] const char* name() const override { return custom_.name.c_str(); }
  [[nodiscard]] std::string route() const override { return "its own code"; }
  [[nodiscard]] std::size_t workspace_bytes() const override { return description_.scratch_bytes_; }

  [[nodiscard]] Result<void> check(const Arguments& arguments) const override {
    CUACTOR_TRY(described_);
    if (custom_.check) {
      CUACTOR_TRY(custom_.check());
      CUACTOR_TRY(check_alignments(arguments));
    }
    if (backend_ == Backend::cuda ? !custom_.run_on_cuda : !custom_.run_on_mock) {
      return failure(ErrorCode::unsupported, "it has no run_on_{}", to_string(backend_));
    }
    return crossing_;
  }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    void* scratch = workspace_bytes() == 0 ? nullptr : workspace;
    if (RemoteDispatcher* dispatcher = stream.dispatcher()) {
      return dispatcher->run_request(stream, op_, members_, arguments, scratch);
    }
    const std::scoped_lock lock(running_);
    Result<void> outcome = guarded([&] {
      if (backend_ == Backend::cuda) {
        CudaLaunch launch(description_, arguments, stream, scratch);
        return custom_.run_on_cuda(launch);
      }
      MockLaunch launch(description_, arguments, stream, scratch);
      return custom_.run_on_mock(launch);
    });
    // Also after a failure, or the next request would be blamed.
    const Result<void> launched = stream.take_launch_error();
    return outcome ? launched : outcome;
  }

 private:
  /// The user's `check` sees the tensors that were described, and a graph may have rebound them.
  [[nodiscard]] Result<void> check_alignments(const Arguments& arguments) const {
    for (std::size_t index = 0; index < description_.entries_.size(); ++index) {
      const Description::Entry& entry = *description_.entries_[index];
      const TensorView& tensor = arguments.tensors[index];
      const auto alignment = [&](std::int64_t offset) {
        return std::gcd(static_cast<std::size_t>(offset) * size_of(tensor.dtype), widest_load);
      };
      const std::size_t checked = alignment(entry.tensor_.layout.offset);
      if (tensor.present && alignment(tensor.offset) < checked) {
        return invalid("{} is aligned to {} bytes, but its check saw it aligned to {}", entry.name_,
                       alignment(tensor.offset), checked);
      }
    }
    return {};
  }

  static constexpr std::size_t widest_load = 16;

  Custom custom_;
  Backend backend_;
  Description description_;
  Result<void> described_;
  Result<void> crossing_;
  /// Graphs that nest one graph share its requests, and are captured on different threads.
  std::mutex running_;
  UserOpId op_;
  std::vector<std::byte> members_;
};

UserOpId user_op_id(const Custom& request) {
  return {UserOpId::Kind::request, request.name, request.form()};
}

Result<std::shared_ptr<CustomPlan>> unpack_request(Custom request,
                                                   std::span<const std::byte> members,
                                                   const Arguments& arguments, Backend backend) {
  Packer packer(members);
  request.carry(packer);
  auto custom_plan = std::make_shared<CustomRequestPlan>(std::move(request), backend);
  CUACTOR_TRY(custom_plan->matches(arguments));
  return custom_plan;
}

Future<void> submit_custom(SubmitQueue& queue, Custom custom) {
  auto custom_plan =
      std::make_shared<CustomRequestPlan>(std::move(custom), queue.services().properties().backend);
  if (queue.services().is_isolated() && !queue.strand()->is_inherited()) {
    custom_plan->pack_for(queue.services().context()->worker()->dispatcher());
  }
  std::vector<TensorRef> tensors;
  const std::vector<Field> fields = custom_plan->fields(tensors);
  return submit_custom_plan(queue, std::move(custom_plan), fields);
}

}  // namespace detail

Description::Entry& Description::add(std::string_view name, detail::Access access,
                                     const detail::TensorRef& tensor) {
  Entry& entry = *entries_.emplace_back(std::make_unique<Entry>());
  entry.name_ = name;
  entry.role_ = {entry.name_.c_str(), access};
  entry.tensor_ = tensor;
  return entry;
}

void* Launch::find(const detail::TensorRef& tensor, bool written) const {
  if (!tensor.is_set()) {
    return nullptr;
  }
  if (tensor.defect) {
    throw Exception(*tensor.defect);
  }
  for (std::size_t index = 0; index < description_->entries_.size(); ++index) {
    const Description::Entry& entry = *description_->entries_[index];
    if (entry.tensor_.storage == tensor.storage && entry.tensor_.layout == tensor.layout &&
        (!written || entry.role_.access != detail::Access::read)) {
      return arguments_->tensors[index].data;
    }
  }
  throw Exception(detail::invalid("it uses a tensor of shape {} that describe does not declare{}",
                                  tensor.layout.shape, written ? " as written" : ""));
}

CUstream_st* CudaLaunch::stream() const {
  return static_cast<CUstream_st*>(device_stream().native(detail::Native::stream).value());
}

cudnnContext* CudaLaunch::cudnn() const {
  return static_cast<cudnnContext*>(device_stream().native(detail::Native::cudnn).value());
}

cublasLtContext* CudaLaunch::cublas_lt() const {
  return static_cast<cublasLtContext*>(device_stream().native(detail::Native::cublas_lt).value());
}

void MockLaunch::enqueue(std::function<void()> kernel) const {
  if (!kernel) {
    throw Exception(detail::invalid("MockLaunch::enqueue got an empty function"));
  }
  detail::as_mock(device_stream()).enqueue(std::move(kernel)).value();
}

}  // namespace cuactor

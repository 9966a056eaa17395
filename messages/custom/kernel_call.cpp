// One launch of a kernel of the user's own.

#include <array>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include <cuactor/base/async/strand.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/mock/mock_stream.hpp>
#include <cuactor/messages/custom/loaded_module.hpp>
#include <cuactor/messages/custom/user_ops.hpp>
#include <cuactor/messages/queue/submit_queue.hpp>
#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {
namespace {

using Pointers = std::vector<void*, Recycling<void*>>;

// The same on every GPU that CUDA supports.
constexpr Dim3 largest_grid{std::numeric_limits<std::int32_t>::max(), 65535, 65535};
constexpr Dim3 largest_block{1024, 1024, 64};

Result<void> check_axes(const char* name, const Dim3& size, std::int64_t least, const Dim3& most) {
  for (const auto& [axis, member] :
       {std::pair('x', &Dim3::x), std::pair('y', &Dim3::y), std::pair('z', &Dim3::z)}) {
    if (size.*member < least || size.*member > most.*member) {
      return invalid("{}.{} is {}, but must be from {} to {}", name, axis, size.*member, least,
                     most.*member);
    }
  }
  return {};
}

Result<void> check_config(const LaunchConfig& config, const KernelDeclaration& kernel,
                          std::size_t shared_limit) {
  CUACTOR_TRY(check_axes("block", config.block, 1, largest_block));
  CUACTOR_TRY(check_axes("grid", config.grid, 0, largest_grid));
  const std::int64_t threads = config.block.x * config.block.y * config.block.z;
  if (threads > kernel.most_threads) {
    return invalid("block has {} threads, but the kernel allows {}", threads, kernel.most_threads);
  }
  if (config.shared_bytes > shared_limit ||
      config.shared_bytes + kernel.static_shared_bytes > shared_limit) {
    return invalid("shared_bytes is {}, but a block can have {}, of which the kernel declares {}",
                   config.shared_bytes, shared_limit, kernel.static_shared_bytes);
  }
  return {};
}

bool runs_nothing(const LaunchConfig& config) {
  return config.grid.x == 0 || config.grid.y == 0 || config.grid.z == 0;
}

/// The address of each argument's bytes, in the order of the signature.
Pointers values_of(const std::vector<KernelParameter>& signature, Pointers& addresses,
                   std::vector<std::byte>& scalars) {
  Pointers values;
  values.reserve(signature.size());
  void** address = addresses.data();
  std::byte* scalar = scalars.data();
  for (const KernelParameter& parameter : signature) {
    if (parameter.kind == KernelParameter::Kind::tensor) {
      values.push_back(static_cast<void*>(address++));
    } else {
      values.push_back(scalar);
      scalar += parameter.bytes;
    }
  }
  return values;
}

class CustomKernelPlan final : public CustomPlan {
 public:
  CustomKernelPlan(std::shared_ptr<const BoundKernel> kernel, const LaunchConfig& config,
                   std::vector<std::byte> scalars, SubmitQueue& queue)
      : kernel_(std::move(kernel)),
        config_(config),
        scalars_(std::move(scalars)),
        shared_limit_(queue.services().properties().shared_memory_per_block),
        services_(&queue.services()),
        is_at_home_(kernel_->module->home.lock().get() == &queue.home()) {
    if (!kernel_->module->on_device && !queue.strand()->is_inherited()) {
      runnable_ = find_twin();
    }
  }

  [[nodiscard]] const char* name() const override { return kernel_->name.c_str(); }
  [[nodiscard]] std::string route() const override { return kernel_->module->code.architecture; }
  // An empty grid does not load the kernel, so it must not pass for a launch that has.
  [[nodiscard]] std::uint64_t identity() const override {
    return runs_nothing(config_) ? ~kernel_->identity : kernel_->identity;
  }

  [[nodiscard]] Result<void> check(const Arguments& arguments) const override {
    if (!is_at_home_) {
      return invalid("its module belongs to another device");
    }
    if (services_->has_outlived(kernel_->module->generation)) {
      return stale("its module", kernel_->module->generation, services_->generation(),
                   "load the module again and take the kernel from that, or isolate the device, "
                   "which keeps modules");
    }
    CUACTOR_TRY(check_config(config_, kernel_->declaration, shared_limit_));
    CUACTOR_TRY(check_strides(arguments));
    return runnable_;
  }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* /*workspace*/) override {
    if (runs_nothing(config_)) {
      return {};
    }
    Pointers addresses;
    addresses.reserve(arguments.tensors.size());
    RemoteDispatcher* dispatcher = stream.dispatcher();
    for (const TensorView& tensor : arguments.tensors) {
      const Result<void*> address =
          dispatcher == nullptr ? tensor.data : dispatcher->address_there(tensor.data);
      CUACTOR_TRY(address);
      addresses.push_back(*address);
    }
    if (const auto& module = kernel_->module->on_device) {
      return module->launch(stream, kernel_->index, config_,
                            values_of(kernel_->signature, addresses, scalars_).data());
    }
    if (dispatcher != nullptr) {
      KernelValues values;
      for (const void* value : values_of(kernel_->signature, addresses, scalars_)) {
        const auto* bytes = static_cast<const std::byte*>(value);
        values.emplace_back(bytes, bytes + kernel_->signature[values.size()].bytes);
      }
      return dispatcher->run_twin(stream, user_op_id(kernel_->name, kernel_->signature), config_,
                                  std::move(values));
    }
    return as_mock(stream).enqueue([twin = kernel_->twin, signature = kernel_->signature,
                                    config = config_, addresses, scalars = scalars_]() mutable {
      (*twin)(config, values_of(signature, addresses, scalars));
    });
  }

 private:
  /// A worker runs the twin that was registered there, since a closure cannot cross.
  [[nodiscard]] Result<void> find_twin() const {
    if (services_->is_isolated()) {
      return services_->context()->worker()->dispatcher().admit(
          user_op_id(kernel_->name, kernel_->signature));
    }
    if (!kernel_->twin) {
      return failure(ErrorCode::unsupported,
                     "the mock cannot run it, since it has no host twin; with_twin gives it one");
    }
    return {};
  }

  [[nodiscard]] Result<void> check_strides(const Arguments& arguments) const {
    auto next = arguments.tensors.begin();
    for (std::size_t index = 0; index < kernel_->signature.size(); ++index) {
      const KernelParameter& parameter = kernel_->signature[index];
      if (parameter.kind != KernelParameter::Kind::tensor) {
        continue;
      }
      const TensorView& tensor = *next++;
      if (parameter.strides == Strides::contiguous && tensor.count() > 0 && !tensor.is_packed()) {
        return invalid(
            "{} has shape {} and strides {}, but must be contiguous; copy it, or declare it with "
            "Strides::any",
            kernel_->argument_names[index], tensor.shape, tensor.strides);
      }
    }
    return {};
  }

  std::shared_ptr<const BoundKernel> kernel_;
  LaunchConfig config_;
  std::vector<std::byte> scalars_;
  std::size_t shared_limit_;
  const DeviceServices* services_;
  bool is_at_home_;
  Result<void> runnable_;
};

}  // namespace

UserOpId user_op_id(std::string twin, std::span<const KernelParameter> signature) {
  constexpr std::array accesses{"In", "Out", "InOut"};
  std::vector<std::string> forms;
  for (const KernelParameter& parameter : signature) {
    if (parameter.kind == KernelParameter::Kind::tensor) {
      forms.push_back(fmt::format("{}<{}>", accesses[static_cast<std::size_t>(parameter.access)],
                                  to_string(parameter.dtype)));
    } else {
      const bool is_floating = parameter.kind == KernelParameter::Kind::floating;
      forms.push_back(fmt::format("{}{}", is_floating ? 'f' : 'b', 8 * parameter.bytes));
    }
  }
  return {UserOpId::Kind::twin, std::move(twin), fmt::format("({})", fmt::join(forms, ", "))};
}

Future<void> submit(SubmitQueue& queue, KernelCall& call) {
  if (!call.kernel_) {
    return Futures::settled<void>(invalid("KernelCall: it was moved from"));
  }
  const BoundKernel& kernel = *call.kernel_;
  std::vector<Field, Recycling<Field>> fields;
  fields.reserve(call.arguments_.tensors.size());
  for (std::size_t index = 0; index < kernel.signature.size(); ++index) {
    if (const KernelParameter& parameter = kernel.signature[index];
        parameter.kind == KernelParameter::Kind::tensor) {
      // What is not overwritten must keep its failure mark.
      const bool is_left = parameter.access == Access::write && runs_nothing(call.config_);
      fields.push_back(
          {{kernel.argument_names[index].c_str(), is_left ? Access::update : parameter.access},
           &call.arguments_.tensors[fields.size()]});
    }
  }
  std::vector<std::byte>& scalars = call.arguments_.scalars;
  const auto config = std::as_bytes(std::span(&call.config_, 1));
  scalars.insert(scalars.end(), config.begin(), config.end());
  const std::span<const std::byte> parameters(scalars);  // Outlives the move.
  return submit_custom_plan(
      queue,
      std::allocate_shared<CustomKernelPlan>(Recycling<CustomKernelPlan>{}, std::move(call.kernel_),
                                             call.config_, std::move(scalars), queue),
      fields, parameters);
}

}  // namespace cuactor::detail

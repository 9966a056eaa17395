#include <algorithm>
#include <chrono>
#include <concepts>
#include <utility>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/async/timers.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/mock/mock_stream.hpp>
#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/service/dlpack.hpp>
#include <cuactor/service/dlpack_abi.hpp>
#include <cuactor/service/external_memory.hpp>
#include <cuactor/service/handover.hpp>

namespace cuactor {

void DLPackDeleter::operator()(DLManagedTensor* tensor) const noexcept {
  if (tensor != nullptr && tensor->deleter != nullptr) {
    tensor->deleter(tensor);
  }
}

void DLPackVersionedDeleter::operator()(DLManagedTensorVersioned* tensor) const noexcept {
  if (tensor != nullptr && tensor->deleter != nullptr) {
    tensor->deleter(tensor);
  }
}

namespace detail {
namespace {

using namespace std::chrono_literals;

constexpr const char* import_name = "from_dlpack";
constexpr const char* export_name = "to_dlpack";

DLDataType type_of(DType dtype) {
  DLDataTypeCode code = kDLInt;
  if (dtype == DType::f32 || dtype == DType::f64 || dtype == DType::f16) {
    code = kDLFloat;
  } else if (dtype == DType::bf16) {
    code = kDLBfloat;
  } else if (dtype == DType::u8 || dtype == DType::u32) {
    code = kDLUInt;
  } else if (dtype == DType::boolean) {
    code = static_cast<DLDataTypeCode>(6);  // kDLBool, which headers before DLPack 0.8 lack
  }
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

DLDevice place_of(const DeviceProperties& device) {
  return device.backend == Backend::cuda ? DLDevice{kDLCUDA, device.ordinal} : DLDevice{kDLCPU, 0};
}

/// The dtype that `given` stands for, which must be `wanted` if that is set.
Result<DType> checked_dtype(DLDataType given, std::optional<DType> wanted) {
  for (const DType dtype : all_dtypes) {
    const DLDataType ours = type_of(dtype);
    if (given.code == ours.code && given.bits == ours.bits && given.lanes == 1 &&
        wanted.value_or(dtype) == dtype) {
      return dtype;
    }
  }
  const std::string found = fmt::format("its dtype has code {}, bits {} and lanes {}", given.code,
                                        given.bits, given.lanes);
  if (!wanted) {
    return invalid("{}, which is no DType", found);
  }
  const DLDataType ours = type_of(*wanted);
  return invalid("{}, but {} has {}, {} and 1", found, to_string(*wanted), ours.code, ours.bits);
}

Result<void> check_description(const DLTensor& tensor, const DeviceProperties& device) {
  const DLDevice place = place_of(device);
  const bool is_managed = tensor.device.device_type == kDLCUDAManaged;
  if (is_managed ? place.device_type != kDLCUDA
                 : tensor.device.device_type != place.device_type ||
                       tensor.device.device_id != place.device_id) {
    return invalid("its device has type {} and ID {}, but this {} device has type {} and ID {}",
                   static_cast<int>(tensor.device.device_type), tensor.device.device_id,
                   to_string(device.backend), static_cast<int>(place.device_type), place.device_id);
  }
  if (tensor.ndim < 0 || std::cmp_greater(tensor.ndim, max_rank)) {
    return invalid("ndim is {}, but must be from 0 to {}", tensor.ndim, max_rank);
  }
  if (tensor.ndim > 0 && tensor.shape == nullptr) {
    return invalid("ndim is {}, but shape is null", tensor.ndim);
  }
  return {};
}

/// `Owner`, here and below, is `DLPackTensor` or `DLPackVersionedTensor`.
template <class Owner>
Result<TensorRef> import_tensor(const Sender& sender, Owner tensor, std::optional<DType> wanted,
                                BorrowOptions options) {
  SubmitQueue& queue = Senders::queue(sender);
  CUACTOR_TRY(interop_of(queue, import_name));
  const DLTensor given = tensor->dl_tensor;
  const Result<DType> dtype = checked_dtype(given.dtype, wanted);
  if (!dtype) {
    return within(import_name, dtype.error());
  }
  if (const auto known = check_description(given, queue.services().properties()); !known) {
    return within(import_name, known.error());
  }
  const auto rank = static_cast<std::size_t>(given.ndim);
  const Dims shape(std::span(given.shape, rank));
  if (given.strides != nullptr) {
    options.strides = Dims(std::span(given.strides, rank));
  }
  options.deleter = [managed = tensor.release()] { typename Owner::deleter_type{}(managed); };
  void* data =
      given.data == nullptr ? nullptr : static_cast<std::byte*>(given.data) + given.byte_offset;
  return borrow(sender, import_name, data, *dtype, shape, std::move(options));
}

/// What a consumer holds, by a pointer to either of the two structs.
struct Export {
  DLManagedTensor managed{.dl_tensor = {.device = {kDLCPU, 0}}};
  DLManagedTensorVersioned versioned{.dl_tensor = {.device = {kDLCPU, 0}}};
  TensorRef tensor;
  /// Apart from the buffer, since a restart gives a kept one other memory.
  Memory memory;
  /// Null unless `consumer` may still have work on the memory when the deleter is called.
  std::shared_ptr<CudaInterop> interop;
  CUstream_st* consumer = nullptr;
  ForkGuard fork_guard;
  /// Until the deleter is called.
  std::shared_ptr<Export> self;
};

/// Holds an export until its consumer has passed the point at which it let go. Libraries drop a
/// tensor as soon as they have enqueued its last use, and the pool would lend the memory at once.
class Release {
 public:
  explicit Release(std::shared_ptr<Export> exported) : exported_(std::move(exported)) {}

  void operator()() {
    if (is_unused()) {
      // Elsewhere, since it may be the last owner of a context, whose end waits for the device.
      ThreadPool::for_devices().post([exported = std::move(exported_)] {});
      return;
    }
    pause_ = std::min<Clock::duration>(2 * pause_, 10ms);
    const Clock::time_point again = Clock::now() + pause_;
    Timers::of_process().add(again, std::move(*this));
  }

 private:
  bool is_unused() {
    if (!fence_) {
      Result<std::unique_ptr<Fence>> fence = exported_->interop->fence_after(exported_->consumer);
      if (!fence) {
        return fence.error().code != ErrorCode::invalid_argument;  // A capture ends some time.
      }
      fence_ = std::move(*fence);
    }
    const Result<bool> passed = fence_->is_passed();
    return !passed || *passed;
  }

  std::shared_ptr<Export> exported_;
  std::unique_ptr<Fence> fence_;
  Clock::duration pause_ = 50us;
};

template <class Managed>
void end_export(Managed* managed) {
  std::shared_ptr<Export> exported = std::move(static_cast<Export*>(managed->manager_ctx)->self);
  if (exported->interop && !exported->fork_guard.is_inherited() && !process_is_exiting()) {
    Release{std::move(exported)}();
  }
}

/// Fills `exported` in at the launch, when the tensor has its address.
AtLaunch filler_of(std::shared_ptr<Export> exported, DLPackExportOptions options) {
  return [exported = std::move(exported), options](const Box& box,
                                                   CUstream_st* /*own*/) -> Result<void> {
    const TensorView& view = box.arguments().tensors[0];
    if (reinterpret_cast<std::uintptr_t>(view.data) >= first_hollow_address) {
      return Error{ErrorCode::unsupported, "the device has no memory (shapes_only)"};
    }
    TensorRef& tensor = exported->tensor;
    tensor = {box.operands()[0].storage, view.layout(), view.dtype};
    exported->memory = tensor.storage->memory();
    exported->managed = {
        .dl_tensor = {.data = view.data,
                      .device = place_of(tensor.storage->home().services().properties()),
                      .ndim = static_cast<int>(view.rank()),
                      .dtype = type_of(view.dtype),
                      .shape = &tensor.layout.shape[0],
                      .strides = &tensor.layout.strides[0],
                      .byte_offset = 0},
        .manager_ctx = exported.get(),
        .deleter = end_export<DLManagedTensor>};
    const bool read_only = options.read_only || box.operands()[0].read_only;
    exported->versioned = {.version = dlpack_version,
                           .manager_ctx = exported.get(),
                           .deleter = end_export<DLManagedTensorVersioned>,
                           .flags = read_only ? dlpack_read_only : 0,
                           .dl_tensor = exported->managed.dl_tensor};
    ExternalMemory& external = ExternalMemory::of_process();
    const std::unique_lock lock = external.lock();
    external.add(tensor, exported);
    return {};
  };
}

template <class Owner>
Owner give_away(std::shared_ptr<Export> exported) {
  Export& given = *exported;
  given.self = std::move(exported);
  if constexpr (std::same_as<Owner, DLPackTensor>) {
    return Owner(&given.managed);
  } else {
    return Owner(&given.versioned);
  }
}

template <class Owner>
Result<std::shared_ptr<CudaInterop>> check_export(SubmitQueue& queue, const TensorRef& tensor) {
  if (const Result<void> usable = check_usable("the tensor", tensor); !usable) {
    return within(export_name, usable.error());
  }
  if (std::same_as<Owner, DLPackTensor> && tensor.read_only) {
    return invalid(
        "{}: the tensor is read-only, which a DLManagedTensor cannot say; use to_dlpack_versioned",
        export_name);
  }
  return interop_of(queue, export_name);
}

template <class Owner>
Future<Owner> export_when_finished(const Sender& sender, TensorRef tensor,
                                   DLPackExportOptions options) {
  SubmitQueue& queue = Senders::queue(sender);
  Promise<Owner> promise(queue.strand());
  Future<Owner> future = Futures::of(promise);
  if (const auto interop = check_export<Owner>(queue, tensor); !interop) {
    promise.settle(interop.error());
    return future;
  }
  auto exported = std::make_shared<Export>();
  Future<void> done =
      send_handover(queue, export_name, std::move(tensor), filler_of(exported, options));
  Futures::observe(std::move(done), [promise = std::move(promise), exported = std::move(exported)](
                                        const Result<void>& outcome) mutable {
    promise.settle(outcome ? Result<Owner>(give_away<Owner>(std::move(exported)))
                           : outcome.error());
  });
  return future;
}

template <class Owner>
Result<Owner> export_to_stream(const Sender& sender, TensorRef tensor, CUstream_st* consumer,
                               DLPackExportOptions options) {
  SubmitQueue& queue = Senders::queue(sender);
  const Result<std::shared_ptr<CudaInterop>> interop = check_export<Owner>(queue, tensor);
  CUACTOR_TRY(interop);
  auto exported = std::make_shared<Export>();
  CUACTOR_TRY(hand_over_to(consumer, queue, export_name, std::move(tensor),
                           filler_of(exported, options), **interop));
  if ((*interop)->has_streams()) {
    exported->interop = *interop;
    exported->consumer = consumer;
  }
  return give_away<Owner>(std::move(exported));
}

}  // namespace

Result<TensorRef> from_dlpack(const Sender& sender, DLPackTensor tensor, std::optional<DType> dtype,
                              std::optional<CUstream_st*> producer) {
  if (!tensor) {
    return invalid("{}: the tensor is null", import_name);
  }
  return import_tensor(sender, std::move(tensor), dtype, {.producer = producer});
}

Result<TensorRef> from_dlpack(const Sender& sender, DLPackVersionedTensor tensor,
                              std::optional<DType> dtype, std::optional<CUstream_st*> producer) {
  if (!tensor) {
    return invalid("{}: the tensor is null", import_name);
  }
  // Another major version has another layout, in which only the deleter is sure to be in its place.
  if (const DLPackVersion version = tensor->version; version.major != dlpack_version.major) {
    return failure(ErrorCode::unsupported,
                   "{}: its DLPack version is {}.{}, but only major version {} is known",
                   import_name, version.major, version.minor, dlpack_version.major);
  }
  const bool read_only = (tensor->flags & dlpack_read_only) != 0;
  return import_tensor(sender, std::move(tensor), dtype,
                       {.producer = producer, .read_only = read_only});
}

Future<DLPackTensor> to_dlpack(const Sender& sender, TensorRef tensor) {
  return export_when_finished<DLPackTensor>(sender, std::move(tensor), {});
}

Result<DLPackTensor> to_dlpack(const Sender& sender, TensorRef tensor, CUstream_st* consumer) {
  return export_to_stream<DLPackTensor>(sender, std::move(tensor), consumer, {});
}

Future<DLPackVersionedTensor> to_dlpack_versioned(const Sender& sender, TensorRef tensor,
                                                  DLPackExportOptions options) {
  return export_when_finished<DLPackVersionedTensor>(sender, std::move(tensor), options);
}

Result<DLPackVersionedTensor> to_dlpack_versioned(const Sender& sender, TensorRef tensor,
                                                  CUstream_st* consumer,
                                                  DLPackExportOptions options) {
  return export_to_stream<DLPackVersionedTensor>(sender, std::move(tensor), consumer, options);
}

}  // namespace detail
}  // namespace cuactor

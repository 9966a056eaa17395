#include <utility>

#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/messages/queue/submit_queue.hpp>
#include <cuactor/models/run/run_value.hpp>

namespace cuactor::detail::ir {
namespace {

/// Uploads an array from where it is. The public calls would need a copy of it that they can own.
class ArraySide final : public HostSide {
 public:
  ArraySide(const HostArray& array, const PinnedAllocator* pool, Promise<void> promise)
      : array_(array), pool_(pool), promise_(std::move(promise)) {}

  [[nodiscard]] std::size_t size() const override { return array_.size(); }
  [[nodiscard]] const PinnedAllocator* pinned_pool() const override { return pool_; }
  void* data(std::size_t /*count*/) override {
    return const_cast<std::byte*>(array_.bytes().data());
  }
  void settle(const Result<void>& outcome, bool /*hand_back*/) override {
    promise_.settle(outcome);
  }

 private:
  HostArray array_;
  const PinnedAllocator* pool_;
  Promise<void> promise_;
};

}  // namespace

std::size_t byte_count(DType dtype, const Dims& shape) {
  return static_cast<std::size_t>(Layout{.shape = shape}.count()) * size_of(dtype);
}

ValueRef value_on_host(const HostArray& array) {
  return std::make_shared<RunValue>(RunValue{array.dtype(), array.shape(), array});
}

ValueRef value_on_device(AnyTensor tensor) {
  auto value = std::make_shared<RunValue>(RunValue{tensor.dtype(), tensor.shape()});
  value->tensor = std::move(tensor);
  return value;
}

ValueRef with_known(const ValueRef& value, bool is_known) {
  if (value->is_known == is_known) {
    return value;
  }
  auto other = std::make_shared<RunValue>(*value);
  other->is_known = is_known;
  other->is_own = false;
  return other;
}

const AnyTensor& on_device(const Sender& stream, RunValue& value) {
  if (!value.tensor.is_set()) {
    AnyTensor tensor = stream.uninitialized(value.dtype, value.shape);
    copy_into(stream, value, tensor);
    value.tensor = std::move(tensor);
  }
  return value.tensor;
}

Future<void> copy_into(const Sender& stream, const RunValue& value, AnyTensor destination) {
  if (value.tensor.is_set()) {
    return value.tensor.dtype() == destination.dtype()
               ? stream.send(Copy<Any>{value.tensor, std::move(destination)})
               : stream.send(Cast<Any, Any>{value.tensor, std::move(destination)});
  }
  if (!value.host) {
    return stream.send(
        Copy<Any>{stream.zeros(value.dtype, {}).expand(value.shape), std::move(destination)});
  }
  SubmitQueue& queue = Senders::queue(stream);
  Promise<void> promise(queue.strand());
  Future<void> uploaded = Futures::of(promise);
  submit_transfer(queue, {{"destination", Access::write}, &Tensors::ref(destination)},
                  std::make_unique<ArraySide>(*value.host, value.pinned_by, std::move(promise)));
  return uploaded;
}

void download(const Sender& stream, const ValueRef& value, Outstanding& outstanding) {
  if (!value->host && !std::exchange(value->is_downloading, true)) {
    outstanding.add(stream.download_bytes(value->tensor), [value](std::vector<std::byte> bytes) {
      value->host = HostArray(value->dtype, value->shape, std::move(bytes));
    });
  }
}

void make_own(const Sender& stream, RunValue& value, Outstanding& outstanding) {
  AnyTensor own = stream.uninitialized(value.dtype, value.shape);
  outstanding.add(copy_into(stream, value, own));
  value.tensor = std::move(own);
  value.is_own = true;
}

}  // namespace cuactor::detail::ir

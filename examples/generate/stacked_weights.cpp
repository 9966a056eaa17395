#include <cstddef>
#include <cstdint>
#include <utility>

#include "stacked_weights.hpp"

namespace generate {

using namespace cuactor;

namespace {

void read_parts(const Sender& gpu, const std::vector<StoredTensor>& parts, const AnyTensor& stack) {
  std::int64_t start = 0;
  for (const StoredTensor& part : parts) {
    std::vector<std::byte> bytes(part.bytes.size());
    part.bytes.read(0, bytes).value();
    const AnyTensor stored = gpu.upload_bytes(part.dtype, part.shape, std::move(bytes));
    gpu.send(Cast<Any, Any>{stored, stack.slice(0, start, start + part.shape[0])}).get().value();
    start += part.shape[0];
  }
}

}  // namespace

StackedWeights::~StackedWeights() {
  for (const Subscription& hook : hooks_) {
    hook.cancel();
  }
}

AnyTensor StackedWeights::load(const std::vector<StoredTensor>& parts) {
  Dims shape = parts.front().shape;
  shape[0] = 0;
  for (const StoredTensor& part : parts) {
    shape[0] += part.shape[0];
  }
  AnyTensor stack = gpu_.uninitialized(dtype_, shape);
  gpu_.keep(stack).value();
  hooks_.push_back(gpu_.on_restart([parts, stack](const Stream& stream) -> Result<void> {
    read_parts(stream, parts, stack);
    return {};
  }));
  read_parts(gpu_, parts, stack);
  return stack;
}

}  // namespace generate

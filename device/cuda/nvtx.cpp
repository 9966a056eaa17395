#include <string>

#include <nvtx3/nvToolsExt.h>

#include <cuactor/device/nvtx.hpp>
#include <cuactor/device/printable.hpp>

namespace cuactor::detail {
namespace {

/// Null unless a profiler has injected itself.
nvtxDomainHandle_t domain() {
  static auto* const made = nvtxDomainCreateA("cuactor");
  return made;
}

}  // namespace

bool has_profiler() {
  return domain() != nullptr;
}

void NvtxRange::push(std::string_view name) {
  const std::string text = printable(name);
  nvtxEventAttributes_t range{};
  range.version = NVTX_VERSION;
  range.size = sizeof range;
  range.messageType = NVTX_MESSAGE_TYPE_ASCII;
  range.message.ascii = text.c_str();
  nvtxDomainRangePushEx(domain(), &range);
}

void NvtxRange::pop() {
  nvtxDomainRangePop(domain());
}

}  // namespace cuactor::detail

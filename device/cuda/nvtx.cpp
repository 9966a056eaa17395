#include <cstdlib>
#include <cstring>
#include <string>

#include <nvtx3/nvToolsExt.h>

#include <cuactor/base/printable.hpp>
#include <cuactor/device/nvtx.hpp>

namespace cuactor::detail {
namespace {

/// Null without a profiler. One that knows no domains gives null too, which is the default domain.
nvtxDomainHandle_t domain() {
  static auto* const made = nvtxDomainCreateA("cuactor");
  return made;
}

}  // namespace

bool has_profiler() {
  static const char* const library = secure_getenv("NVTX_INJECTION64_PATH");
  // compute-sanitizer shows no ranges, and the first one hangs a child that it does not follow.
  static const bool is_found =
      library == nullptr ? domain() != nullptr : std::strstr(library, "libsanitizer") == nullptr;
  return is_found;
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

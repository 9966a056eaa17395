// Takes a profiler's place: prints each NVTX range as it ends, as "program: domain/name".

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

namespace {

thread_local std::vector<std::string> ranges;

nvtxDomainHandle_t create(const char* name) {
  return reinterpret_cast<nvtxDomainHandle_t>(strdup(name));
}

int push(nvtxDomainHandle_t /*domain*/, const nvtxEventAttributes_t* range) {
  // Other libraries register their names.
  ranges.emplace_back(range->messageType == NVTX_MESSAGE_TYPE_ASCII ? range->message.ascii : "");
  return static_cast<int>(ranges.size()) - 1;
}

int pop(nvtxDomainHandle_t domain) {
  if (domain != nullptr) {
    static_cast<void>(std::fprintf(stderr, "%s: %s/%s\n", program_invocation_short_name,
                                   reinterpret_cast<const char*>(domain), ranges.back().c_str()));
  }
  ranges.pop_back();
  return static_cast<int>(ranges.size());
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t exports) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(exports(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  if (callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size) == 0) {
    return 0;
  }
  *table[NVTX_CBID_CORE2_DomainCreateA] = reinterpret_cast<NvtxFunctionPointer>(create);
  *table[NVTX_CBID_CORE2_DomainRangePushEx] = reinterpret_cast<NvtxFunctionPointer>(push);
  *table[NVTX_CBID_CORE2_DomainRangePop] = reinterpret_cast<NvtxFunctionPointer>(pop);
  return 1;
}

#include <cuactor/base/gate.hpp>
#include <cuactor/base/library_call.hpp>
#include <cuactor/base/per_process.hpp>

namespace cuactor::detail {
namespace {

Gate& library_calls() {
  return per_process<Gate, LibraryCall>();
}

}  // namespace

LibraryCall::LibraryCall() {
  library_calls().enter();  // First, so that an exit either waits for this call or refuses it.
  is_admitted_ = !process_is_exiting();
}

LibraryCall::~LibraryCall() {
  library_calls().leave();
}

void LibraryCall::wait_for_all(std::chrono::seconds limit) {
  library_calls().wait_until_empty(deadline_after(limit));
}

}  // namespace cuactor::detail

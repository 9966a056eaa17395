#include <condition_variable>
#include <cstddef>
#include <mutex>

#include <cuactor/base/library_call.hpp>
#include <cuactor/base/per_process.hpp>
#include <cuactor/base/process.hpp>

namespace cuactor::detail {
namespace {

struct LibraryCalls {
  std::mutex mutex;
  std::condition_variable ended;
  std::size_t under_way = 0;
};

}  // namespace

LibraryCall::LibraryCall() {
  auto& calls = per_process<LibraryCalls>();
  const std::scoped_lock lock(calls.mutex);
  is_admitted_ = !process_is_exiting();
  ++calls.under_way;
}

LibraryCall::~LibraryCall() {
  auto& calls = per_process<LibraryCalls>();
  const std::scoped_lock lock(calls.mutex);
  --calls.under_way;
  calls.ended.notify_all();
}

void LibraryCall::wait_for_all(std::chrono::seconds limit) {
  auto& calls = per_process<LibraryCalls>();
  std::unique_lock lock(calls.mutex);
  calls.ended.wait_for(lock, limit, [&] { return calls.under_way == 0; });
}

}  // namespace cuactor::detail

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <utility>

#include <sys/socket.h>
#include <unistd.h>

#include <cuactor/actors/isolation/child/reporter.hpp>
#include <cuactor/actors/isolation/codec.hpp>

namespace cuactor::detail::isolation {
namespace {

constexpr std::size_t longest_message = std::size_t{64} << 10U;

constinit std::mutex reporting;
constinit std::atomic<std::uint64_t> reports{0};

void send_whole(std::span<const char> bytes) {
  while (!bytes.empty()) {
    const ssize_t size = send(wire::socket_descriptor, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (size < 0 && errno != EINTR) {
      std::_Exit(EXIT_FAILURE);
    }
    bytes = bytes.subspan(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  }
}

Error shortened(Error error) {
  error.message.resize(std::min(error.message.size(), longest_message));
  return error;
}

}  // namespace

void report(const wire::Report& message) {
  const wire::Bytes frame = wire::encode(message);
  reports.fetch_add(1, std::memory_order_release);
  const std::scoped_lock lock(reporting);
  send_whole(frame);
}

void report_progress(StreamPort& port, std::uint64_t serial) {
  reports.fetch_add(1, std::memory_order_release);
  port.set_passed(serial);
}

void follow_reports() {
  static_cast<void>(reports.load(std::memory_order_acquire));
}

void answer(wire::Id call, Result<wire::Value> outcome) {
  if (call != 0) {
    report(wire::Answer{call, outcome ? std::move(*outcome) : shortened(outcome.error())});
  } else if (!outcome) {
    report_fault(outcome.error());
  }
}

void report_fault(Error cause) {
  const std::scoped_lock lock(reporting);
  send_whole(wire::encode(wire::Fault{shortened(std::move(cause))}));
  shutdown(wire::socket_descriptor, SHUT_WR);
  for (;;) {
    pause();
  }
}

}  // namespace cuactor::detail::isolation

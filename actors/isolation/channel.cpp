#include <array>
#include <cerrno>
#include <utility>

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <cuactor/actors/isolation/channel.hpp>

namespace cuactor::detail::isolation {

Result<Descriptor> Channel::open() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return system_failure("socketpair");
  }
  Result<Descriptor> ours = Descriptor::adopt(ends[0], "socketpair");
  Result<Descriptor> theirs = Descriptor::adopt(ends[1], "socketpair");
  Result<Descriptor> waker = Descriptor::adopt(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd");
  CUACTOR_TRY(ours);
  CUACTOR_TRY(waker);
  fcntl(ours->get(), F_SETFL, O_NONBLOCK);
  const std::scoped_lock lock(mutex_);
  socket_ = std::move(*ours);
  waker_ = std::move(*waker);
  return theirs;
}

void Channel::close() {
  const std::scoped_lock lock(mutex_);
  socket_ = {};
  waker_ = {};
  unsent_.clear();
}

void Channel::send(wire::Bytes frame) {
  const std::scoped_lock lock(mutex_);
  if (socket_.get() < 0) {
    return;
  }
  unsent_.push_back(std::move(frame));
  if (unsent_.size() == 1) {
    flush();
    if (!unsent_.empty()) {
      eventfd_write(waker_.get(), 1);
    }
  }
}

void Channel::wake() {
  const std::scoped_lock lock(mutex_);
  if (waker_.get() >= 0) {
    eventfd_write(waker_.get(), 1);
  }
}

// A socket that is broken shows that to its reader too.
void Channel::flush() {
  while (!unsent_.empty()) {
    const wire::Bytes& frame = unsent_.front();
    const ssize_t size =
        ::send(socket(), frame.data() + sent_bytes_, frame.size() - sent_bytes_, MSG_NOSIGNAL);
    if (size < 0 && errno != EPIPE && errno != ECONNRESET) {
      return;
    }
    sent_bytes_ += static_cast<std::size_t>(size);
    if (size < 0 || sent_bytes_ == frame.size()) {
      unsent_.pop_front();
      sent_bytes_ = 0;
    }
  }
}

bool Channel::poll(std::chrono::milliseconds timeout) {
  std::array<pollfd, 2> watched{{{socket(), POLLIN, 0}, {waker_.get(), POLLIN, 0}}};
  {
    const std::scoped_lock lock(mutex_);
    flush();
    if (!unsent_.empty()) {
      watched[0].events = POLLIN | POLLOUT;
    }
  }
  ::poll(watched.data(), watched.size(), static_cast<int>(timeout.count()));
  if (eventfd_t wakes = 0; watched[1].revents != 0) {
    eventfd_read(waker_.get(), &wakes);
  }
  return (watched[0].revents & ~POLLOUT) != 0;
}

}  // namespace cuactor::detail::isolation

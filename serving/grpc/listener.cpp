#include <cerrno>
#include <chrono>
#include <optional>
#include <utility>

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cuactor/base/shortage.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/grpc/listener.hpp>
#include <cuactor/serving/net/listen.hpp>

namespace cuactor::detail::serving::grpc_service {
namespace {

/// How long to wait before looking again for a free descriptor, or for a closed connection.
constexpr std::chrono::milliseconds pause_when_full{20};

std::optional<std::uint64_t> inode_of_socket(int number) {
  struct statx status{};
  if (statx(number, "", AT_EMPTY_PATH, STATX_TYPE | STATX_INO, &status) != 0 ||
      !S_ISSOCK(status.stx_mode)) {
    return std::nullopt;
  }
  return status.stx_ino;
}

}  // namespace

Result<int> Listener::bind(const std::string& host, int port) {
  Result<ListeningSockets> listening = listen_on(host, port);
  if (!listening) {
    return within("gRPC", listening.error());
  }
  sockets_ = std::move(listening->sockets);
  return listening->port;
}

Result<void> Listener::start(HandOver hand_over) {
  Result<Descriptor> event = Descriptor::adopt(eventfd(0, EFD_CLOEXEC), "eventfd");
  CUACTOR_TRY(event);
  stop_event_ = std::move(*event);
  return catch_refused_thread(
      [&] { thread_ = std::thread([this, hand_over = std::move(hand_over)] { run(hand_over); }); });
}

void Listener::stop() {
  if (thread_.joinable()) {
    eventfd_write(stop_event_.get(), 1);
    thread_.join();
  }
  sockets_.clear();
}

void Listener::run(const HandOver& hand_over) {
  std::vector<pollfd> events;
  events.reserve(sockets_.size() + 1);
  for (const Descriptor& socket : sockets_) {
    events.push_back({socket.get(), POLLIN, 0});
  }
  events.push_back({stop_event_.get(), POLLIN, 0});
  while (events.back().revents == 0) {
    if (poll(events.data(), events.size(), -1) <= 0) {
      continue;
    }
    for (std::size_t index = 0; index < sockets_.size(); ++index) {
      if (events[index].revents != 0) {
        accept_from(sockets_[index], hand_over);
      }
    }
  }
}

void Listener::accept_from(const Descriptor& socket, const HandOver& hand_over) {
  const int connection = accept4(socket.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (connection < 0) {
    if (errno != EAGAIN && errno != ECONNABORTED) {
      std::this_thread::sleep_for(pause_when_full);
    }
    return;
  }
  connections_.erase(connection);
  if (!has_room()) {
    close(connection);
    return;
  }
  connections_[connection] = inode_of_socket(connection).value_or(0);
  hand_over(connection);
}

bool Listener::has_room() {
  if (connections_.size() >= most_connections_ && Clock::now() >= next_count_) {
    std::erase_if(connections_, [](const auto& connection) {
      return inode_of_socket(connection.first) != connection.second;
    });
    if (connections_.size() >= most_connections_) {
      next_count_ = Clock::now() + pause_when_full;
    }
  }
  return connections_.size() < most_connections_;
}

}  // namespace cuactor::detail::serving::grpc_service

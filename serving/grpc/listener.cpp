#include <cerrno>
#include <chrono>
#include <cstring>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cuactor/base/printable.hpp>
#include <cuactor/serving/grpc/listener.hpp>

namespace cuactor::detail::serving::grpc_service {
namespace {

/// How long to wait before looking again for a free descriptor, or for a closed connection.
constexpr std::chrono::milliseconds pause_when_full{20};

void set_option(int socket, int level, int option, int value) {
  setsockopt(socket, level, option, &value, sizeof(value));
}

std::optional<std::uint64_t> inode_of_socket(int number) {
  struct statx status{};
  if (statx(number, "", AT_EMPTY_PATH, STATX_TYPE | STATX_INO, &status) != 0 ||
      !S_ISSOCK(status.stx_mode)) {
    return std::nullopt;
  }
  return status.stx_ino;
}

/// Gives the error's number, or zero. A `port` of zero is set to the one that the system chose.
int listen_on(const Descriptor& socket, const addrinfo& address, int& port) {
  set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.ai_family == AF_INET6) {
    set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  }
  // It can hold either kind of address, and both have their port in the same place.
  sockaddr_in6 name{};
  socklen_t size = address.ai_addrlen;
  std::memcpy(&name, address.ai_addr, size);
  name.sin6_port = htons(static_cast<std::uint16_t>(port));
  auto* const pointer = reinterpret_cast<sockaddr*>(&name);
  if (::bind(socket.get(), pointer, size) != 0 || listen(socket.get(), SOMAXCONN) != 0 ||
      getsockname(socket.get(), pointer, &size) != 0) {
    return errno;
  }
  port = ntohs(name.sin6_port);
  return 0;
}

}  // namespace

Result<int> Listener::bind(const std::string& host, int port) {
  const std::string what = fmt::format("gRPC cannot listen on {}, port {}", printable(host), port);
  if (port < 0 || port > UINT16_MAX) {
    return invalid("{}: ports go from 0 to {}", what, UINT16_MAX);
  }
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  const std::string name = has_brackets ? host.substr(1, host.size() - 2) : host;
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(name.c_str(), nullptr, &hints, &first); error != 0) {
    return invalid("{}: {}", what, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses(first, freeaddrinfo);

  std::set<std::string_view> seen;
  int error = 0;
  for (const addrinfo* address = first; address != nullptr; address = address->ai_next) {
    if (!seen.emplace(reinterpret_cast<const char*>(address->ai_addr), address->ai_addrlen)
             .second) {
      continue;
    }
    const int number = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (number < 0 && errno == EAFNOSUPPORT) {
      error = EAFNOSUPPORT;
      continue;
    }
    Result<Descriptor> opened = Descriptor::adopt(number, what);
    CUACTOR_TRY(opened);
    error = listen_on(*opened, *address, port);
    if (error == 0) {
      sockets_.push_back(std::move(*opened));
    } else if (error != EADDRNOTAVAIL) {  // As for localhost's ::1, on a machine without IPv6.
      sockets_.clear();
      break;
    }
  }
  if (sockets_.empty()) {
    return failure(error == EADDRINUSE ? ErrorCode::unavailable : ErrorCode::invalid_argument,
                   "{}: {}", what, std::generic_category().message(error));
  }
  return port;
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
  set_option(connection, IPPROTO_TCP, TCP_NODELAY, 1);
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

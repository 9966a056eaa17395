#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.hpp"

namespace cuactor::bench {

void Line::write(std::string text) const {
  text += '\n';
  send(socket, text.data(), text.size(), MSG_NOSIGNAL);
}

std::optional<std::string> Line::read() const {
  std::string text;
  for (char next = 0; recv(socket, &next, 1, 0) == 1; text += next) {
    if (next == '\n') {
      return text;
    }
  }
  return std::nullopt;
}

Child::Child(const std::function<void(Line)>& body) {
  std::array<int, 2> ends{};
  static_cast<void>(std::fflush(nullptr));
  process_ = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? fork() : -1;
  if (process_ < 0) {
    throw std::system_error(errno, std::generic_category(), "starting a process");
  }
  if (process_ == 0) {
    close(ends[0]);
    // An exception must not unwind into the parent's frames.
    [&]() noexcept { body({ends[1]}); }();
    std::_Exit(EXIT_SUCCESS);
  }
  close(ends[1]);
  line_.socket = ends[0];
}

Child::~Child() {
  finish();
}

int Child::finish() {
  int status = 0;
  if (process_ > 0) {
    shutdown(line_.socket, SHUT_RDWR);
    close(std::exchange(line_.socket, -1));
    waitpid(std::exchange(process_, 0), &status, 0);
  }
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

}  // namespace cuactor::bench

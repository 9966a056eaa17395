#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <system_error>
#include <utility>

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.hpp"

namespace cuactor::bench {
namespace {

/// A child of a process with threads must not allocate, so the list of arguments is made here.
std::function<void(Line)> executing(const std::string& program,
                                    const std::vector<std::string>& arguments) {
  std::vector<const char*> words{program.c_str()};
  for (const std::string& argument : arguments) {
    words.push_back(argument.c_str());
  }
  words.push_back(nullptr);
  return [words](Line line) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(line.socket, STDOUT_FILENO);
    execv(words.front(), const_cast<char* const*>(words.data()));
  };
}

}  // namespace

void Line::write(std::string text) const {
  text += '\n';
  send(socket, text.data(), text.size(), MSG_NOSIGNAL);
}

std::optional<std::string> Line::read() const {
  std::string text;
  std::array<char, 4096> buffer{};
  while (!text.ends_with('\n')) {
    // A look ahead finds the line's end, so that the next line stays in the socket.
    const ssize_t waiting = recv(socket, buffer.data(), buffer.size(), MSG_PEEK);
    if (waiting <= 0) {
      return std::nullopt;
    }
    const std::string_view ahead(buffer.data(), static_cast<std::size_t>(waiting));
    const std::string_view part = ahead.substr(0, std::min(ahead.find('\n'), ahead.size()) + 1);
    text += part;
    recv(socket, buffer.data(), part.size(), MSG_WAITALL);
  }
  text.pop_back();
  return text;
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

Child::Child(const std::string& program, const std::vector<std::string>& arguments)
    : Child(executing(program, arguments)) {
  needs_signal_ = true;
}

Child::~Child() {
  finish();
}

int Child::finish() {
  int status = 0;
  if (process_ > 0) {
    if (needs_signal_) {
      kill(process_, SIGTERM);
    }
    shutdown(line_.socket, SHUT_RDWR);
    close(std::exchange(line_.socket, -1));
    waitpid(std::exchange(process_, 0), &status, 0);
  }
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

}  // namespace cuactor::bench

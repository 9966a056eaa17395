#pragma once

#include <functional>
#include <optional>
#include <string>

namespace cuactor::bench {

/// One end of an exchange of lines with another process.
struct Line {
  int socket = -1;

  /// A line for a process that has gone is dropped.
  void write(std::string text) const;
  /// Nothing, once the other process has gone.
  [[nodiscard]] std::optional<std::string> read() const;
};

/// A forked process. The parent must not have used CUDA.
class Child {
 public:
  /// The child ends when `body` returns.
  explicit Child(const std::function<void(Line)>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] const Line& line() const { return line_; }
  /// Hangs up, waits for the child's end, and gives the signal that ended it, or zero.
  int finish();

 private:
  Line line_;
  int process_ = 0;
};

}  // namespace cuactor::bench

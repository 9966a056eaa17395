#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace cuactor::bench {

/// One end of an exchange of lines with another process.
struct Line {
  int socket = -1;

  /// A line for a process that has gone is dropped.
  void write(std::string text) const;
  /// Nothing, once the other process has gone.
  [[nodiscard]] std::optional<std::string> read() const;
};

/// A forked process.
class Child {
 public:
  /// The child ends when `body` returns. The parent must not have used CUDA.
  explicit Child(const std::function<void(Line)>& body);
  /// Runs a program, whose standard output goes to the line. It gets SIGTERM from `finish`, or when
  /// the calling thread ends.
  Child(const std::string& program, const std::vector<std::string>& arguments);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] const Line& line() const { return line_; }
  /// Hangs up, waits for the child's end, and gives the signal that ended it, or zero.
  int finish();

 private:
  Line line_;
  int process_ = 0;
  bool needs_signal_ = false;
};

}  // namespace cuactor::bench

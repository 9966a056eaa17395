#pragma once

// cuactor and PyTorch each run in a process of their own, a *side*, so that a fault or a hang ends
// no more than a row. Both speak one protocol, with a line of JSON for each message:
//
//   the order          the answer
//   {"open": backend}  the report's fields for the side's versions
//   {"prepare": rows}  {}, once it has made the inputs, and recorded and run a graph for each row
//   {"time": row}      {"times": [microseconds per call], "outputs": [digests]}
//
// Any answer may be {"error": text}. If it has "fatal" too, the process is of no more use. A row
// that was not prepared is prepared when it is timed. An output's *digest* holds its "size", its
// "norm", and its "values" at `digest_places` places. NaN and the infinities are null.

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "child.hpp"
#include "report.hpp"
#include "table.hpp"

namespace cuactor::bench::wide {

/// pytorch_side.py has the same two numbers.
inline constexpr int digest_places = 256;
inline constexpr int timed_replays = 7;

void to_json(Json& json, const Row& row);
void from_json(const Json& json, Row& row);

class Side {
 public:
  using Start = std::function<std::unique_ptr<Child>()>;

  /// Starts the process, and sends the order to open `backend`. An order that takes longer than
  /// `limit_seconds` ends the process.
  Side(Start start, std::string backend, unsigned limit_seconds);

  /// Starts a new process first, if the last has ended.
  void order(Json order);
  /// Waits for the answer to the last order.
  Json answer();

 private:
  void open();
  void write(Json order) const;

  Start start_;
  std::string backend_;
  unsigned limit_seconds_;
  std::unique_ptr<Child> process_;
};

/// The body of cuactor's process. pytorch_side.py is PyTorch's.
void serve_our_side(const Line& line);

}  // namespace cuactor::bench::wide

#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/serving/net/tls.hpp>
#include <cuactor/serving/repository/repository.hpp>

namespace cuactor {

namespace detail::serving {
class RemoteRuns;
}

struct RemoteOptions {
  /// Without it, nothing is encrypted. `TlsFiles{}` trusts the system's authorities.
  std::optional<TlsFiles> tls{};
  /// The name that each node's certificate must have. By default the host of the addresses, which
  /// then must all have the same one.
  std::string server_name{};

  /// The most runs that are on the network at once. Further ones wait, in order.
  std::size_t most_running = 256;
  /// The most runs that wait. Further ones fail with `overloaded`.
  std::size_t most_waiting = 1024;
  /// What the inputs of both may take together. Further runs fail with `overloaded`.
  std::size_t most_bytes = std::size_t{1} << 30U;
  /// The largest request, and the largest answer.
  std::size_t most_message_bytes = std::size_t{256} << 20U;

  /// How many nodes may get one run, from 1 to 5. An input that kills its node looks like any other
  /// lost connection, so this is also how many nodes such an input can take down.
  int most_attempts = 2;
  /// How long `connect` or a run waits while no node is ready. Then it fails.
  std::chrono::milliseconds patience = std::chrono::seconds(15);
  /// A node that has runs, and answers no ping for this long, counts as lost. At least 3 s.
  std::chrono::milliseconds silence_limit = std::chrono::seconds(6);
  /// Sends runs only to nodes whose health service says that they serve. Turn it off behind a proxy
  /// that passes the question on, since one node would then answer for all.
  bool check_health = true;
};

/// A model on other machines, with the `run` of a `Model`. It needs no `Runtime`. It is thread-safe
/// and cheap to copy, and no call waits. Its connections close when the last copy is dropped and
/// its runs have ended.
class RemoteModel {
 public:
  /// Each address is "host:port", where the host is a name, an IPv4 address, or an IPv6 address in
  /// brackets. Every address of a name is a node. It succeeds once any node has described the
  /// model.
  static Future<RemoteModel> connect(std::vector<std::string> addresses, ModelId model,
                                     RemoteOptions options = {});

  // Declared so that a move copies, and no handle is ever empty.
  RemoteModel(const RemoteModel&) = default;
  RemoteModel& operator=(const RemoteModel&) = default;

  /// As they were when it connected. The protocol does not carry the names of axes.
  [[nodiscard]] const std::vector<TensorInfo>& inputs() const;
  [[nodiscard]] const std::vector<TensorInfo>& outputs() const;

  /// Runs the model on one `HostArray` for each input, in any order. A deadline or stop token fails
  /// the run at once, and tells its node.
  [[nodiscard]] Future<ModelOutputs> run(std::vector<ModelInput> inputs,
                                         const SendOptions& options = {}) const;

 private:
  explicit RemoteModel(std::shared_ptr<detail::serving::RemoteRuns> runs)
      : runs_(std::move(runs)) {}

  std::shared_ptr<detail::serving::RemoteRuns> runs_;
};

}  // namespace cuactor

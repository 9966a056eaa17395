#pragma once

#include <cstddef>
#include <list>
#include <optional>
#include <string>

#include <cuactor/serving/grpc/call.hpp>
#include <cuactor/serving/protocol/infer.hpp>

namespace cuactor::detail::serving::grpc_service {

/// `ModelStreamInfer`. Its requests run side by side, so that they can share batches, but are
/// answered in order, since tritonclient hands an error to its user without the request's id.
///
/// It stops reading while it holds too much, and HTTP/2's flow control then holds the client back.
class InferStream final : public Call {
 public:
  using Call::Call;

  void start() override;
  void drain() override;

 private:
  /// A request's place in the order.
  struct Slot {
    /// Those of the request, and then of the answer.
    std::size_t bytes = 0;
    std::optional<Answer> answer{};
  };

  void OnReadDone(bool ok) override;
  void OnWriteDone(bool ok) override;
  void fill(Slot& slot, const std::string& id, const Result<InferResponse>& response);
  /// Starts the write, the read or the end that is due. Needs the lock.
  void advance();

  /// The first is the one being written, if any is.
  std::list<Slot> slots_;
  std::size_t held_bytes_ = 0;
  bool is_reading_ = false;
  bool is_writing_ = false;
  bool has_read_all_ = false;
  bool is_draining_ = false;
};

}  // namespace cuactor::detail::serving::grpc_service

#include <memory>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/serving/grpc/byte_buffers.hpp>
#include <cuactor/serving/grpc/infer_stream.hpp>
#include <cuactor/serving/grpc/inference.hpp>
#include <cuactor/serving/grpc/service.hpp>

namespace cuactor::detail::serving::grpc_service {
namespace {

constexpr std::size_t most_requests_of_stream = 128;
/// One stream stops reading when it holds this part of the server's `buffered_bytes`.
constexpr std::size_t streams_that_fill_budget = 16;

}  // namespace

void InferStream::start() {
  const std::scoped_lock lock(mutex_);
  advance();
}

void InferStream::drain() {
  const std::scoped_lock lock(mutex_);
  is_draining_ = true;
  advance();
}

void InferStream::OnReadDone(bool ok) {
  std::unique_lock lock(mutex_);
  if (!ok || is_draining_ || is_finished_) {
    has_read_all_ = !ok;
    advance();
    return;
  }
  Slot& slot = slots_.emplace_back();
  lock.unlock();
  Inference inference = start_inference(service_, incoming_, send_options());
  lock.lock();
  slot.bytes = inference.share.size();
  held_bytes_ += slot.bytes;
  is_reading_ = false;
  advance();
  lock.unlock();

  when_settled(std::move(inference.response),
               [this, self = shared_from_this(), &slot, id = std::move(inference.id),
                share = std::move(inference.share)](const Result<InferResponse>& response) mutable {
                 share = {};
                 fill(slot, id, response);
               });
}

void InferStream::fill(Slot& slot, const std::string& id, const Result<InferResponse>& response) {
  const std::scoped_lock lock(mutex_);
  if (is_finished_) {
    return;
  }
  Result<Answer> answer = guarded([&]() -> Result<Answer> {
    CUACTOR_TRY(response);
    return make_answer(service_, encode_stream_response(*response));
  });
  slot.answer = answer ? std::move(*answer)
                       : Answer{.message = pack(encode_stream_error(id, answer.error()))};
  held_bytes_ -= slot.bytes;
  slot.bytes = slot.answer->message.Length();
  held_bytes_ += slot.bytes;
  advance();
}

void InferStream::OnWriteDone(bool ok) {
  const std::scoped_lock lock(mutex_);
  held_bytes_ -= slots_.front().bytes;
  slots_.pop_front();
  outgoing_ = {};
  is_writing_ = false;
  waiting_for_client_since_.reset();
  if (!ok) {
    finish(caller_has_gone());
  }
  advance();
}

void InferStream::advance() {
  if (is_finished_) {
    return;
  }
  if (!is_writing_ && !slots_.empty() && slots_.front().answer) {
    is_writing_ = true;
    write(*std::exchange(slots_.front().answer, std::nullopt));
  }
  const std::size_t most_bytes =
      service_.endpoints().options().limits.buffered_bytes / streams_that_fill_budget;
  if (slots_.empty() && has_read_all_) {
    finish({});
  } else if (slots_.empty() && is_draining_) {
    finish(failure(ErrorCode::shut_down,
                   "the server is shutting down; requests without an answer have not run"));
  } else if (!is_reading_ && !is_draining_ && slots_.size() < most_requests_of_stream &&
             held_bytes_ <= most_bytes) {
    is_reading_ = true;
    read();
  }
}

}  // namespace cuactor::detail::serving::grpc_service

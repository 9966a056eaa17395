#include <algorithm>
#include <memory>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/indexing/parameters.hpp>
#include <cuactor/kernels/indexing/take_status.hpp>
#include <cuactor/messages/ops/indexing/index_checks.hpp>
#include <cuactor/messages/ops/indexing/index_status.hpp>
#include <cuactor/messages/request/recording.hpp>
#include <cuactor/messages/tensor/storage.hpp>
#include <cuactor/messages/transfer/transfer.hpp>

namespace cuactor {
namespace detail {
namespace {

Result<void> check_take_status(const Arguments& arguments) {
  const Dims& shape = arguments.tensors[0].shape;
  if (shape.empty() || shape[shape.size() - 1] != index_status_size) {
    return invalid("status has shape {}, but its last size must be {}; make it with index_status",
                   shape, index_status_size);
  }
  return {};
}

const RequestKind take_status_kind{.name = "check_indices",
                                   .check = check_take_status,
                                   .kernel = &take_status_kernel,
                                   .linear = true};

Tensor<std::int64_t> zeros_also_after_restarts(const Sender& sender, const Dims& shape) {
  Tensor<std::int64_t> zeros = sender.zeros<std::int64_t>(shape);
  if (const std::shared_ptr<Storage>& storage = Tensors::ref(zeros).storage) {
    storage->set_contents(held_contents(
        std::vector<std::byte>(static_cast<std::size_t>(zeros.size()) * sizeof(std::int64_t))));
  }
  return zeros;
}

/// Downloads and clears the statuses, and gives what `decode` makes of their elements.
template <class Answer>
Future<Answer> take_statuses(const Sender& sender, Tensor<std::int64_t> statuses,
                             Result<Answer> (*decode)(std::span<const std::int64_t>)) {
  SubmitQueue& queue = Senders::queue(sender);
  if (Recording* recording = queue.recording()) {
    return Futures::settled<Answer>(recording->refuse(
        failure(ErrorCode::unsupported,
                "check_indices: it cannot be recorded; call it after sending the graph, or record "
                "a download of the status and pass its values to bad_indices_in")));
  }
  Tensor<std::int64_t> taken = sender.uninitialized<std::int64_t>(statuses.shape());
  Tensor<std::int64_t> source = taken;
  Future<void> cleared =
      submit_call(queue, take_status_kind, {writes("status", statuses), writes("its copy", taken)});
  Promise<Answer> promise(strand_of(queue));
  Future<Answer> answer = Futures::of(promise);
  Futures::observe(
      std::move(cleared), [download = sender.download(std::move(source)), decode,
                           promise = std::move(promise)](const Result<void>& outcome) mutable {
        if (!outcome) {
          promise.settle(outcome.error());
          return;
        }
        Futures::observe(std::move(download),
                         [decode, promise = std::move(promise)](const auto& values) mutable {
                           promise.settle(values ? decode(*values) : values.error());
                         });
      });
  return answer;
}

Result<void> first_bad_index(std::span<const std::int64_t> statuses) {
  const std::vector<std::optional<BadIndex>> found = bad_indices_in(statuses);
  for (std::size_t number = 0; number < found.size(); ++number) {
    if (found[number]) {
      const std::string text = to_string(*found[number]);
      return found.size() == 1 ? invalid("{}", text) : invalid("{} (status {})", text, number);
    }
  }
  return {};
}

}  // namespace

Result<void> check_index_status(const TensorView& status) {
  if (!status.present) {
    return invalid(
        "status is not set; it is where a bad index is reported, so make one with "
        "index_status(gpu), and read it with check_indices");
  }
  if (status.count() != index_status_size || status.shape[status.rank() - 1] != index_status_size) {
    return invalid(
        "status has shape {}, but must be one status: what index_status gives, or one row of "
        "index_statuses",
        status.shape);
  }
  return {};
}

}  // namespace detail

Tensor<std::int64_t> index_status(const Sender& sender) {
  return detail::zeros_also_after_restarts(sender, {detail::index_status_size});
}

Tensor<std::int64_t> index_statuses(const Sender& sender, std::int64_t count) {
  constexpr std::int64_t most = 1 << 24;  // The host holds their zeros too.
  if (count < 0 || count > most) {
    return detail::Tensors::wrap<std::int64_t>(
        {.dtype = DType::i64,
         .defect = std::make_shared<const Error>(detail::invalid(
             "index_statuses: count is {}, but must be from 0 to {}", count, most))});
  }
  return detail::zeros_also_after_restarts(sender, {count, detail::index_status_size});
}

Future<void> check_indices(const Sender& sender, const Tensor<std::int64_t>& status) {
  return detail::take_statuses<void>(sender, status, detail::first_bad_index);
}

Future<std::vector<std::optional<BadIndex>>> take_bad_indices(
    const Sender& sender, const Tensor<std::int64_t>& statuses) {
  using Found = std::vector<std::optional<BadIndex>>;
  return detail::take_statuses<Found>(sender, statuses, [](std::span<const std::int64_t> values) {
    return Result<Found>(bad_indices_in(values));
  });
}

std::vector<std::optional<BadIndex>> bad_indices_in(std::span<const std::int64_t> statuses) {
  std::vector<std::optional<BadIndex>> found(statuses.size() / detail::index_status_size);
  for (std::size_t number = 0; number < found.size(); ++number) {
    const auto status = statuses.subspan(number * detail::index_status_size);
    if (status[0] != 0) {
      found[number] = {.index = status[1], .axis_size = std::max<std::int64_t>(status[0], 0) - 1};
    }
  }
  return found;
}

std::string to_string(const BadIndex& bad) {
  return fmt::format("index {} is outside an axis of size {}", bad.index, bad.axis_size);
}

}  // namespace cuactor

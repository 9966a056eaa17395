#include <cstring>
#include <optional>
#include <utility>

#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/kernels/copy/copy.hpp>
#include <cuactor/messages/commands/alloc.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/request/recording.hpp>
#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/tensor/storage.hpp>
#include <cuactor/messages/transfer/chunked_copy.hpp>
#include <cuactor/messages/transfer/kept_tensors.hpp>
#include <cuactor/messages/transfer/pinned_copy.hpp>
#include <cuactor/messages/transfer/staging.hpp>
#include <cuactor/messages/transfer/transfer.hpp>
#include <cuactor/messages/transfer/transfer_box.hpp>

namespace cuactor::detail {
namespace {

constexpr RequestKind recorded_upload{"CopyFromHost", nullptr, &copy_kernel};
constexpr RequestKind recorded_download{"CopyToHost", nullptr, &copy_kernel};

/// Giving more than this back to the system would take the actor a millisecond and more.
constexpr std::size_t most_freed_in_place = std::size_t{16} << 20U;

Result<void> repack(DeviceStream& stream, const TensorView& source, const TensorView& destination) {
  return copy_kernel.launch(stream, {{source, destination}, {}});
}

class HeldContents final : public Contents {
 public:
  explicit HeldContents(std::vector<std::byte> bytes) : bytes_(std::move(bytes)) {}

  [[nodiscard]] Result<void> read(std::size_t offset, std::span<std::byte> piece) const override {
    std::memcpy(piece.data(), &bytes_[offset], piece.size());
    return {};
  }

 private:
  std::vector<std::byte> bytes_;
};

/// Uploads a buffer's `Storage::contents`.
class ContentsSide final : public HostSide {
 public:
  ContentsSide(const Storage& storage, Promise<void> promise)
      : size_(static_cast<std::size_t>(storage.size())),
        contents_(storage.contents()),
        promise_(std::move(promise)) {}

  [[nodiscard]] std::size_t size() const override { return size_; }
  [[nodiscard]] const PinnedAllocator* pinned_pool() const override { return nullptr; }
  void* data(std::size_t /*count*/) override { return nullptr; }
  [[nodiscard]] const Contents* contents() const override { return contents_.get(); }

  void settle(const Result<void>& outcome, bool hand_back) override {
    if (hand_back) {
      contents_.reset();  // First, so that whoever sees the future settle can close the file.
    }
    promise_.settle(outcome);
  }

 private:
  std::size_t size_;
  std::shared_ptr<const Contents> contents_;
  Promise<void> promise_;
};

class TransferBox final : public Box {
 public:
  TransferBox(const char* name, std::span<const Field> fields, std::unique_ptr<HostSide> host,
              Future<void> filled)
      : Box(name, fields),
        direction_(fields[0].role.access == Access::read ? Direction::to_host
                                                         : Direction::to_device),
        host_(std::move(host)),
        payload_bytes_(host_->contents() == nullptr ? tensor().bytes() : 0),
        filled_(std::move(filled)),
        suits_guests_(is_one_ready_copy()) {}

  ~TransferBox() override {
    staged_.reset();
    if (host_ && payload_bytes_ > 0 &&
        host_->size() * size_of(tensor().dtype) > most_freed_in_place) {
      ThreadPool::for_devices().post([host = std::move(host_)] {});
    }
  }

  [[nodiscard]] Result<void> check() const override {
    if (host_->size() == count() || (!is_upload() && host_->size() == 0)) {
      return {};
    }
    return invalid("{} has {} elements, but {} has {} (shape {})",
                   is_upload() ? "source" : "destination", host_->size(), operands()[0].role.name,
                   count(), tensor().shape);
  }
  [[nodiscard]] bool is_brief() const override { return is_small(); }
  [[nodiscard]] bool suits_guests() const override { return suits_guests_; }
  [[nodiscard]] std::size_t payload_bytes() const override { return payload_bytes_; }
  std::optional<const void*> upload_source() override {
    const bool has_values = is_upload() && host_->contents() == nullptr && !filled_.valid();
    return has_values ? std::optional<const void*>(host_->data(count())) : std::nullopt;
  }

  // In a graph, both are copies on the device: from a constant that is uploaded now, or into a
  // snapshot that each replay downloads.
  void record(SubmitQueue& branch) override {
    if (const Result<void> open = branch.recording()->status(); !open) {
      finish(named(open.error()));
      return;
    }
    TensorRef given{operands()[0].storage, tensor().layout(), tensor().dtype};
    const std::shared_ptr<SubmitQueue> stream = branch.share();
    TensorRef own = submit_alloc(is_upload() ? *stream : branch, given.dtype, tensor().shape,
                                 Format::row_major, false);
    if (is_upload()) {
      keep_constant(*stream, own);
      TensorRef constant = own;
      submit_transfer(*stream, {operands()[0].role, &constant}, std::move(host_));
    } else {
      branch.recording()->add_download(own);
      host_->settle(failure(ErrorCode::unsupported,
                            "CopyToHost: it was recorded, so each replay's future has its values"),
                    true);
    }
    submit_call(branch, is_upload() ? recorded_upload : recorded_download,
                {Field{{"source", Access::read}, is_upload() ? &own : &given},
                 Field{{"destination", Access::write}, is_upload() ? &given : &own}});
  }

 private:
  /// Larger copies go in pieces, which somebody has to watch.
  [[nodiscard]] bool is_one_ready_copy() const {
    return host_->is_at_hand() && host_->contents() == nullptr && !filled_.valid() &&
           (payload_bytes_ <= ChunkedCopy::chunk_bytes ||
            (host_->pinned_pool() != nullptr && payload_bytes_ < PinnedCopy::fewest_bytes));
  }

  [[nodiscard]] bool is_upload() const { return direction_ == Direction::to_device; }
  [[nodiscard]] const TensorView& tensor() const { return arguments().tensors[0]; }
  [[nodiscard]] std::size_t count() const { return static_cast<std::size_t>(tensor().count()); }
  [[nodiscard]] bool is_repacked() const { return !tensor().is_packed(); }

  [[nodiscard]] bool has_begun() const override { return packed_data_ != nullptr; }

  /// No handle names a graph's constant, so no hook could reload it.
  void keep_constant(SubmitQueue& stream, const TensorRef& constant) {
    if (stream.services().is_isolated() && constant.storage) {
      const auto* values = static_cast<const std::byte*>(host_->data(count()));
      constant.storage->set_contents(held_contents({values, values + tensor().bytes()}));
      // If it is stale already, the graph's replays say so.
      static_cast<void>(stream.services().kept().add(stream, constant));
    }
  }

  /// The row-major form that crosses the bus: the tensor itself, or a copy in the workspace.
  [[nodiscard]] TensorView packed() const {
    return {Layout::packed(tensor().shape), packed_data_, tensor().dtype};
  }

  Result<void> prepare(Launcher& launcher) {
    const Result<void*> data =
        is_repacked() ? launcher.workspace(tensor().bytes()) : Result<void*>(tensor().data);
    CUACTOR_TRY(data);
    auto* host = static_cast<std::byte*>(host_->data(count()));
    packed_data_ = *data;
    const HostCopy copy{direction_, host_.get(), host, static_cast<std::byte*>(packed_data_),
                        tensor().bytes()};
    if (host_->size() == 0 || host_->pinned_pool() != &launcher.context().pinned()) {
      staged_.emplace(copy);
    } else if (copy.bytes >= PinnedCopy::fewest_bytes) {
      pinned_ = std::make_unique<PinnedCopy>(copy);
    }
    return is_repacked() && !is_upload() ? repack(launcher.stream(), tensor(), packed())
                                         : Result<void>{};
  }

  Result<Progress> cross_bus(Launcher& launcher) {
    if (staged_) {
      return staged_->advance(launcher);
    }
    if (pinned_) {
      return pinned_->advance(launcher);
    }
    void* host = host_->data(count());
    CUACTOR_TRY(launcher.stream().copy(is_upload() ? packed_data_ : host,
                                       is_upload() ? host : packed_data_, tensor().bytes()));
    return Progress::launched;
  }

  Result<Progress> enqueue(Launcher& launcher) override {
    if (filled_.valid()) {
      if (!Futures::is_ready(filled_)) {
        return Progress::waiting;
      }
      CUACTOR_TRY(filled_.get());
    }
    if (count() == 0) {
      return Progress::skipped;
    }
    if (packed_data_ == nullptr) {
      CUACTOR_TRY(prepare(launcher));
    }
    Result<Progress> progress = cross_bus(launcher);
    if (progress && *progress == Progress::launched && is_upload() && is_repacked()) {
      CUACTOR_TRY(repack(launcher.stream(), packed(), tensor()));
    }
    return progress;
  }

  void settle(const Result<void>& outcome, bool device_is_done) override {
    if (staged_ && device_is_done) {
      if (outcome) {
        staged_->complete();
      }
      staged_.reset();
    }
    host_->settle(outcome, device_is_done);
  }

  Direction direction_;
  std::unique_ptr<HostSide> host_;
  std::size_t payload_bytes_;
  Future<void> filled_;
  bool suits_guests_;
  void* packed_data_ = nullptr;
  std::optional<StagedCopy> staged_;
  std::unique_ptr<PinnedCopy> pinned_;
};

}  // namespace

std::shared_ptr<Strand> strand_of(const SubmitQueue& queue) {
  return queue.strand();
}

std::shared_ptr<const Contents> held_contents(std::vector<std::byte> bytes) {
  return std::make_shared<HeldContents>(std::move(bytes));
}

Future<void> upload_contents(SubmitQueue& queue, TensorRef whole) {
  Promise<void> promise(queue.strand());
  Future<void> future = Futures::of(promise);
  auto host = std::make_unique<ContentsSide>(*whole.storage, std::move(promise));
  submit_transfer(queue, {{"destination", Access::write}, &whole}, std::move(host));
  return future;
}

void submit_transfer(SubmitQueue& queue, const Field& field, std::unique_ptr<HostSide> host) {
  const char* name = field.role.access == Access::read ? "CopyToHost" : "CopyFromHost";
  dispatch(queue, make_transfer_box(name, {&field, 1}, std::move(host)));
}

std::unique_ptr<Box> make_transfer_box(const char* name, std::span<const Field> fields,
                                       std::unique_ptr<HostSide> host, Future<void> filled) {
  return std::make_unique<TransferBox>(name, fields, std::move(host), std::move(filled));
}

}  // namespace cuactor::detail

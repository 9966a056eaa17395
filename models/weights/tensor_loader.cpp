#include <algorithm>
#include <optional>

#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/tensor/shapes.hpp>
#include <cuactor/messages/tensor/storage.hpp>
#include <cuactor/messages/transfer/kept_tensors.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/weights/joined_contents.hpp>
#include <cuactor/models/weights/stored_contents.hpp>
#include <cuactor/models/weights/tensor_loader.hpp>

namespace cuactor {
namespace detail {
namespace {

/// Few enough that a failure ends the load soon, and that the stream's other senders find room.
constexpr std::size_t loads_sent_at_once = 256;

/// Does nothing with its tensor but fail if that holds a failure.
const RequestKind check_loaded_kind{
    .name = "CheckLoaded", .check = nullptr, .kernel = nullptr, .accepts = dtypes::all};

Error about_stored(const JoinedTensors& tensors, const Error& error) {
  std::string names;
  for (const TensorToLoad& part : tensors.parts) {
    names += (names.empty() ? "" : ", ") + printable_name(part.stored.name);
  }
  const std::string& file = tensors.parts.front().stored.bytes.file();
  const Error& cause =
      error.code == ErrorCode::dependency_failed && error.cause ? *error.cause : error;
  return within(names + (file.empty() ? "" : " of " + file), cause);
}

Dims joined_shape(const JoinedTensors& tensors) {
  Dims shape = tensors.parts.front().stored.shape;
  for (std::size_t index = 1; index < tensors.parts.size(); ++index) {
    shape[tensors.axis] += tensors.parts[index].stored.shape[tensors.axis];
  }
  return shape;
}

Result<std::shared_ptr<const Contents>> joined_contents(const JoinedTensors& tensors, DType dtype) {
  std::vector<JoinedContents::Part> parts;
  for (const TensorToLoad& part : tensors.parts) {
    Result<std::shared_ptr<const Contents>> contents = contents_of(part.stored, dtype);
    if (!contents || tensors.parts.size() == 1) {
      return contents;
    }
    const Layout layout = Layout::packed(part.stored.shape);
    const std::int64_t row = layout.shape[tensors.axis] * layout.strides[tensors.axis];
    parts.push_back({std::move(*contents), static_cast<std::size_t>(row) * size_of(dtype)});
  }
  return std::make_shared<const JoinedContents>(std::move(parts));
}

void append_parts(const JoinedTensors& tensors, const AnyTensor& whole,
                  std::vector<AnyTensor>& views) {
  if (tensors.parts.size() == 1) {
    return views.push_back(whole);
  }
  std::int64_t begin = 0;
  for (const TensorToLoad& part : tensors.parts) {
    const std::int64_t end = begin + part.stored.shape[tensors.axis];
    views.push_back(whole.slice(static_cast<std::int64_t>(tensors.axis), begin, end));
    begin = end;
  }
}

}  // namespace

TensorLoader::TensorLoader(SubmitQueue& queue, CurrentStreams streams)
    : queue_(&queue),
      earlier_role_(std::exchange(thread_role, ThreadRole::application)),
      earlier_streams_(current_streams()) {
  set_current_streams(std::move(streams));
}

TensorLoader::~TensorLoader() {
  set_current_streams(std::move(earlier_streams_));
  thread_role = earlier_role_;
}

Result<std::vector<AnyTensor>> TensorLoader::load(const std::vector<TensorToLoad>& tensors) {
  std::vector<JoinedTensors> singly;
  singly.reserve(tensors.size());
  for (const TensorToLoad& tensor : tensors) {
    singly.push_back({.parts = {tensor}});
  }
  return load_joined(singly);
}

Result<std::vector<AnyTensor>> TensorLoader::load_joined(
    const std::vector<JoinedTensors>& tensors) {
  std::vector<TensorRef> buffers;
  buffers.reserve(tensors.size());
  for (const JoinedTensors& tensor : tensors) {
    Result<TensorRef> buffer = make_kept(tensor);
    if (!buffer) {
      return about_stored(tensor, buffer.error());
    }
    buffers.push_back(std::move(*buffer));
  }
  // All of the memory first, so that a model that is too large fails before any of it is read.
  CUACTOR_TRY(send_for_each(tensors, buffers, [this](const TensorRef& buffer) {
    return send_allocation(*queue_, buffer, false);
  }));
  CUACTOR_TRY(send_for_each(tensors, buffers, [this](const TensorRef& buffer) {
    return upload_contents(*queue_, buffer);
  }));

  std::vector<AnyTensor> loaded;
  loaded.reserve(buffers.size());
  const Future<void> ready = Futures::settled<void>({});
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    TensorRef& buffer = buffers[index];
    buffer.storage->set_ready(ready);
    buffer.storage->set_allocation(ready);
    append_parts(tensors[index], Tensors::wrap<Any>(std::move(buffer)), loaded);
  }
  return loaded;
}

// It is kept before it is allocated, so that no restart can come in between and make it stale.
Result<TensorRef> TensorLoader::make_kept(const JoinedTensors& tensors) {
  const TensorToLoad& first = tensors.parts.front();
  const DType dtype = first.dtype.value_or(first.stored.dtype);
  Result<std::shared_ptr<const Contents>> contents = joined_contents(tensors, dtype);
  CUACTOR_TRY(contents);
  const Result<Layout> layout = packed_layout(joined_shape(tensors), Format::row_major, dtype);
  CUACTOR_TRY(layout);
  TensorRef buffer{.storage = std::make_shared<Storage>(queue_->home().share(), layout->count(),
                                                        queue_->budget()),
                   .layout = *layout,
                   .dtype = dtype};
  buffer.storage->set_contents(std::move(*contents));
  CUACTOR_TRY(queue_->services().kept().add(*queue_, buffer));
  return buffer;
}

Result<void> TensorLoader::send_for_each(const std::vector<JoinedTensors>& tensors,
                                         const std::vector<TensorRef>& buffers, const Send& send) {
  for (std::size_t first = 0; first < buffers.size(); first += loads_sent_at_once) {
    const std::size_t end = std::min(first + loads_sent_at_once, buffers.size());
    const std::uint64_t generation = queue_->services().generation();
    std::vector<Future<void>> requests;
    for (std::size_t index = first; index < end; ++index) {
      requests.push_back(send(buffers[index]));
    }
    std::optional<Error> failed;
    for (std::size_t index = first; index < end; ++index) {
      const Result<void> outcome =
          outcome_of(std::move(requests[index - first]), buffers[index], generation);
      if (!outcome && !failed) {
        failed = about_stored(tensors[index], outcome.error());
      }
    }
    if (failed) {
      return *failed;
    }
  }
  return {};
}

// A restart loads the buffer by itself, and holds the check until it has.
Result<void> TensorLoader::outcome_of(Future<void> request, const TensorRef& buffer,
                                      std::uint64_t generation) {
  Result<void> outcome = std::move(request).get();
  while (!outcome && generation != queue_->services().generation()) {
    generation = queue_->services().generation();
    AnyTensor tensor = Tensors::wrap<Any>(buffer);
    outcome = submit_call(*queue_, check_loaded_kind, {reads("the tensor", tensor)}).get();
  }
  return outcome;
}

}  // namespace detail

Future<std::vector<AnyTensor>> load_tensors(const Sender& sender,
                                            std::vector<TensorToLoad> tensors) {
  return detail::TensorLoader::run<std::vector<AnyTensor>>(
      "load_tensors", sender, [tensors = std::move(tensors)](detail::TensorLoader& loader) {
        return loader.load(tensors);
      });
}

}  // namespace cuactor

#include <algorithm>
#include <cstddef>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/tensor/shapes.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/weights/tensor_loader.hpp>
#include <cuactor/models/weights/weights.hpp>

namespace cuactor {
namespace detail {

struct LoadedWeights {
  static Result<Weights> load(TensorLoader& loader, const Checkpoint& checkpoint,
                              const WeightOptions& options);

  /// Null if it was not loaded.
  [[nodiscard]] const AnyTensor* find(std::string_view name) const {
    const auto found = std::ranges::lower_bound(names, name, std::less{});
    return found != names.end() && *found == name ? &tensors[found - names.begin()] : nullptr;
  }

  /// Stands for a tensor that cannot be had. `stored` is what the checkpoint says to its name.
  [[nodiscard]] AnyTensor missing(const Result<StoredTensor>& stored, const Dims& shape) const {
    TensorRef tensor{.dtype = dtype};
    tensor.defect = std::make_shared<const Error>(
        stored ? invalid("{}: {} was not loaded, since WeightOptions::select left it out",
                         stored->bytes.file(), printable_name(stored->name))
               : stored.error());
    // With the shape that the caller expects, code that looks at it goes on to the real error.
    if (const Result<Layout> layout = packed_layout(shape, Format::row_major, dtype)) {
      tensor.layout = *layout;
    }
    return Tensors::wrap<Any>(std::move(tensor));
  }

  Checkpoint checkpoint;
  /// For missing tensors.
  DType dtype;
  std::vector<std::string> names{};
  /// In the order of the names.
  std::vector<AnyTensor> tensors{};
};

Result<Weights> LoadedWeights::load(TensorLoader& loader, const Checkpoint& checkpoint,
                                    const WeightOptions& options) {
  if (options.dtype && !dtypes::floating.contains(*options.dtype)) {
    return invalid("dtype is {}, but must be {}", to_string(*options.dtype),
                   dtypes::floating.names());
  }
  LoadedWeights loaded{checkpoint, options.dtype.value_or(DType::f32)};
  std::vector<TensorToLoad> wanted;
  for (const CheckpointEntry& entry : checkpoint.entries()) {
    Result<StoredTensor> stored = checkpoint.tensor(entry.name);
    if (stored && (!options.select || options.select(entry.name))) {
      const bool is_floating = dtypes::floating.contains(stored->dtype);
      wanted.push_back({std::move(*stored), is_floating ? options.dtype : std::nullopt});
      loaded.names.push_back(entry.name);
    }
  }
  Result<std::vector<AnyTensor>> tensors = loader.load(wanted);
  CUACTOR_TRY(tensors);
  loaded.tensors = std::move(*tensors);
  return Weights(std::make_shared<const LoadedWeights>(std::move(loaded)));
}

}  // namespace detail

AnyTensor Weights::operator[](std::string_view name) const {
  const AnyTensor* tensor = loaded_->find(name);
  return tensor != nullptr ? *tensor : loaded_->missing(checkpoint().tensor(name), {0});
}

AnyTensor Weights::get(std::string_view name, const Dims& shape) const {
  const AnyTensor* tensor = loaded_->find(name);
  return tensor != nullptr && tensor->shape() == shape
             ? *tensor
             : loaded_->missing(checkpoint().tensor(name, shape), shape);
}

bool Weights::contains(std::string_view name) const {
  return loaded_->find(name) != nullptr;
}

const std::vector<std::string>& Weights::names() const {
  return loaded_->names;
}

const Checkpoint& Weights::checkpoint() const {
  return loaded_->checkpoint;
}

Future<Weights> load_weights(const Sender& sender, const Checkpoint& checkpoint,
                             WeightOptions options) {
  return detail::TensorLoader::run<Weights>(
      "load_weights", sender,
      [checkpoint, options = std::move(options)](detail::TensorLoader& loader) {
        return detail::LoadedWeights::load(loader, checkpoint, options);
      });
}

Future<Weights> load_weights(const Sender& sender, std::filesystem::path path,
                             WeightOptions options) {
  return detail::TensorLoader::run<Weights>(
      "load_weights", sender,
      [path = std::move(path),
       options = std::move(options)](detail::TensorLoader& loader) -> Result<Weights> {
        const Result<Checkpoint> checkpoint = Checkpoint::open(path);
        CUACTOR_TRY(checkpoint);
        return detail::LoadedWeights::load(loader, *checkpoint, options);
      });
}

}  // namespace cuactor

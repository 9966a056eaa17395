#include <utility>

#include <cuactor/models/onnx/reader.hpp>
#include <cuactor/models/run/session.hpp>
#include <cuactor/serving/repository/model_loader.hpp>

namespace cuactor::detail::serving {

ModelLoader::ModelLoader(ModelSource source)
    : path_(std::move(source.file)), options_(std::move(source.settings.options)) {
  if (source.load) {
    function_ = std::make_shared<const decltype(source.load)>(std::move(source.load));
  }
}

Future<Model> ModelLoader::load(const Device& device, const Client& client) {
  std::unique_lock lock(mutex_);
  const auto function = function_;
  std::shared_ptr<const ir::ModelFile> file = file_;
  lock.unlock();
  if (function) {
    return (*function)(device, client, options_);
  }
  if (!file) {
    file = std::make_shared<const ir::ModelFile>(
        ir::read_onnx(SharedBytes::map(path_).value(), path_.string(), path_.parent_path())
            .value());
    lock.lock();
    file_ = file;
    lock.unlock();
  }
  return ir::Session::load(
      client, file->name, [file] { return Result<ir::ModelFile>(*file); }, options_);
}

void ModelLoader::forget() {
  std::unique_lock lock(mutex_);
  const auto function = std::move(function_);
  const auto file = std::move(file_);
  lock.unlock();
}

}  // namespace cuactor::detail::serving

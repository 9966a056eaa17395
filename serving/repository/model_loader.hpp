#pragma once

#include <filesystem>
#include <memory>
#include <mutex>

#include <cuactor/serving/repository/model_source.hpp>

namespace cuactor::detail::ir {
struct ModelFile;
}

namespace cuactor::detail::serving {

/// Loads one version, as often as its device is replaced. By then its files may have been deleted,
/// or replaced by other weights. So it reads them only once, and keeps them open. Thread-safe.
class ModelLoader {
 public:
  explicit ModelLoader(ModelSource source);

  /// It waits for the disk or for the application's function, and throws what that does.
  Future<Model> load(const Device& device, const Client& client);
  /// Closes the files, and drops the function.
  void forget();

 private:
  const std::filesystem::path path_;
  const ModelOptions options_;

  std::mutex mutex_;
  std::shared_ptr<const decltype(ModelSource::load)> function_;
  std::shared_ptr<const ir::ModelFile> file_;
};

}  // namespace cuactor::detail::serving

#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <vector>

#include <dlfcn.h>
#include <unistd.h>

#include <cuactor/actors/isolation/program.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail::isolation {
namespace {

using Path = std::filesystem::path;

constexpr const char* worker_name = "cuactor-worker";

/// Where the loader looks for that program's or library's libraries. The CMake package puts the
/// installed worker's folder there, since a static cuactor has no other tie to its prefix.
void add_run_path(const char* object, std::vector<Path>& folders) {
  void* handle = dlopen(object, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) {
    return;
  }
  if (Dl_serinfo size{}; dlinfo(handle, RTLD_DI_SERINFOSIZE, &size) == 0) {
    std::vector<Dl_serinfo> room((size.dls_size / sizeof size) + 1, size);
    if (dlinfo(handle, RTLD_DI_SERINFO, room.data()) == 0) {
      const Dl_serpath* paths = room[0].dls_serpath;
      for (unsigned index = 0; index < size.dls_cnt; ++index) {
        if (const Path folder = paths[index].dls_name; folder.filename() == "cuactor") {
          folders.push_back(folder);
        }
      }
    }
  }
  dlclose(handle);
}

std::vector<Path> worker_folders() {
  std::vector<const char*> objects{nullptr};
  std::error_code error;
  std::vector<Path> files{std::filesystem::read_symlink("/proc/self/exe", error)};
  // For code in the program itself this gives argv[0], which need not be a path.
  if (Dl_info library{}; dladdr(worker_name, &library) != 0 && *library.dli_fname == '/') {
    objects.push_back(library.dli_fname);
    files.emplace_back(library.dli_fname);
  }
  std::vector<Path> folders;
  for (const Path& file : files) {
    for (const char* step : {".", "../bin", "../libexec/cuactor", CUACTOR_WORKER_FROM_LIBRARY}) {
      folders.push_back(file.parent_path() / step);
    }
  }
  for (const char* object : objects) {
    add_run_path(object, folders);
  }
  folders.insert(folders.end(), {CUACTOR_WORKER_BUILT_IN, CUACTOR_WORKER_INSTALLED_IN});
  return folders;
}

}  // namespace

Result<std::string> find_worker(const std::string& given) {
  const char* named = given.empty() ? secure_getenv("CUACTOR_WORKER") : given.c_str();
  if (named != nullptr && *named != '\0') {
    std::error_code error;
    const Path path = std::filesystem::absolute(named, error);
    return error ? std::string(named) : path.string();
  }
  for (const Path& folder : worker_folders()) {
    const Path path = folder / worker_name;
    if (path.is_absolute() && access(path.c_str(), X_OK) == 0) {
      return path.string();
    }
  }
  return invalid(
      "{} was not found; put it beside the program, or name it in isolation.worker or in the "
      "environment variable CUACTOR_WORKER",
      worker_name);
}

}  // namespace cuactor::detail::isolation

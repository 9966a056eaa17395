#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include "messages/custom/samples.hpp"
#include "support/folder.hpp"

namespace cuactor::test::disk_cache_cuda_tests {
namespace {

namespace fs = std::filesystem;

/// Whether a new device has to compile the source, whose `scale` must run either way.
bool compiles(const std::string& folder, const KernelSource& source = {.source = scale_source}) {
  const TestDevice device({.module_cache_folder = folder});
  check_scales(device.gpu, compiled(device.gpu, source));
  return device.gpu.statistics().compilations == 1;
}

TEST_CASE("The disk cache serves a later runtime", "[kernels][device]") {
  const Folder folder;
  const std::string nested = folder.path() + "/made/on/demand";
  const KernelSource source{.source = scale_source + "template <int> __global__ void t() {}",
                            .instantiate = {"t<1 + 1>"}};
  CHECK(compiles(nested, source));
  const TestDevice later({.module_cache_folder = nested});
  const Module module = compiled(later.gpu, source);
  CHECK(later.gpu.statistics().compilations == 0);
  CHECK(module.kernel<>("t<1 + 1>").has_value());
  check_scales(later.gpu, module);
}

TEST_CASE("The disk cache tells apart all that goes into a compilation", "[kernels]") {
  const Folder folder;
  const std::vector<KernelSource> sources{{.source = scale_source},
                                          {.source = scale_source + ' '},
                                          {.source = scale_source, .options = {"-DA"}},
                                          {.source = scale_source, .headers = {{"a", "b"}}},
                                          {.source = scale_source, .headers = {{"ab", ""}}},
                                          {.source = scale_source, .architecture = "compute_75"}};
  for (const bool is_new : {true, false}) {
    for (const KernelSource& source : sources) {
      CHECK(compiles(folder.path(), source) == is_new);
    }
  }
  CHECK(folder.files().size() == sources.size());

  const TestDevice other({.module_cache_folder = folder.path(), .mock_compute_capability = 80});
  compiled(other.gpu, sources.front());
  CHECK(other.gpu.statistics().compilations == (backend() == Backend::mock ? 1 : 0));
}

TEST_CASE("A damaged entry of the disk cache is rebuilt", "[kernels]") {
  const Folder folder;
  compiles(folder.path(), {.source = scale_source + ' '});
  const fs::path stranger = folder.path() + "/stranger";
  fs::rename(folder.files().at(0), stranger);
  compiles(folder.path());
  const fs::path entry = folder.files().at(folder.files().at(0) == stranger ? 1 : 0);

  std::ifstream file(entry, std::ios::binary);
  const std::string good(std::istreambuf_iterator<char>(file), {});
  std::string flipped = good;
  flipped[good.size() - 1000] ^= 1;
  std::string later_format = good;
  later_format[good.find('\n') - 1] = '9';
  for (const std::string& bytes :
       {std::string(), good.substr(0, 20), good.substr(0, good.size() - 1), good + '\n', flipped,
        later_format}) {
    write(entry, bytes);
    CHECK(compiles(folder.path()));
    CHECK(!compiles(folder.path()));
  }
  fs::rename(stranger, entry);
  CHECK(compiles(folder.path()));
}

TEST_CASE("A disk cache that cannot be written fails no compilation", "[kernels]") {
  const Folder folder;
  compiles(folder.path());
  const fs::path entry = folder.files().at(0);
  CHECK(compiles(entry / "below a file"));

  fs::remove(entry);
  fs::create_directory(entry);
  CHECK(compiles(folder.path()));
  CHECK(folder.files().size() == 1);
}

TEST_CASE("A source that includes files sees their changes", "[kernels]") {
  const Folder folder;
  const TestDevice device({.module_cache_folder = folder.path()});
  const std::string header = folder.path() + "/k.h";
  for (const KernelSource& source :
       {KernelSource{.source = "#include <k.h>", .options = {"-I" + folder.path()}},
        KernelSource{.source = "#include \"" + header + '"'},
        KernelSource{.source = "#  include H", .options = {"-DH=\"" + header + '"'}},
        KernelSource{.source = "#include \"../../../../../../../.." + header + '"'}}) {
    for (const std::string name : {"before", "after"}) {
      write(header, "__global__ void " + name + "() {}");
      CHECK(compiled(device.gpu, source).kernel_names() == std::vector{name});
    }
  }
}

}  // namespace
}  // namespace cuactor::test::disk_cache_cuda_tests

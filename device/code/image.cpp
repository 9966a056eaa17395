#include <algorithm>
#include <cstring>
#include <set>
#include <string>
#include <string_view>

#include <elf.h>

#include <cuactor/base/status.hpp>
#include <cuactor/device/code/image.hpp>
#include <cuactor/device/code/ptx.hpp>

namespace cuactor::detail {
namespace {

using Symbols = std::set<std::string, std::less<>>;

Error damaged(std::string_view how) {
  return {ErrorCode::bad_image, std::string(how)};
}

bool holds(std::string_view image, std::uint64_t offset, std::uint64_t bytes) {
  return offset <= image.size() && bytes <= image.size() - offset;
}

template <class Record>
Record record_at(std::string_view image, std::uint64_t table, std::size_t index) {
  Record record{};
  std::memcpy(&record, image.data() + table + (index * sizeof record), sizeof record);
  return record;
}

Result<Symbols> kernels_of_cubin(std::string_view image) {
  if (image.size() < sizeof(Elf64_Ehdr) || !image.starts_with(ELFMAG)) {
    return damaged("it is no CUBIN");
  }
  const auto header = record_at<Elf64_Ehdr>(image, 0, 0);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_CUDA ||
      header.e_shentsize != sizeof(Elf64_Shdr) || header.e_shstrndx >= header.e_shnum ||
      (header.e_phnum != 0 && header.e_phentsize != sizeof(Elf64_Phdr))) {
    return damaged("it is no CUBIN");
  }
  if (!holds(image, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)) ||
      !holds(image, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr))) {
    return damaged("it is cut short");
  }
  const auto names = record_at<Elf64_Shdr>(image, header.e_shoff, header.e_shstrndx);
  if (!holds(image, names.sh_offset, names.sh_size)) {
    return damaged("its section names lie outside it");
  }
  Symbols kernels;
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const auto section = record_at<Elf64_Shdr>(image, header.e_shoff, index);
    // Some of NVIDIA's own section types take no room in the file either.
    const bool has_bytes = section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC;
    if (!holds(image, section.sh_offset, has_bytes ? section.sh_size : 0) ||
        section.sh_name >= names.sh_size || section.sh_link >= header.e_shnum) {
      return damaged(fmt::format("its section {} points outside it", index));
    }
    const std::string_view rest =
        image.substr(names.sh_offset, names.sh_size).substr(section.sh_name);
    if (constexpr std::string_view prefix = ".text."; rest.starts_with(prefix)) {
      kernels.emplace(rest.substr(prefix.size(), rest.find('\0') - prefix.size()));
    }
  }
  return kernels;
}

Result<Symbols> kernels_of_ptx(std::string_view image) {
  if (image.find('\0') != std::string_view::npos ||
      image.find("\n.target ") == std::string_view::npos) {
    return damaged("it is no PTX");
  }
  const std::size_t last = image.rfind(".entry ");
  if (last != std::string_view::npos && image.find("\n}", last) == std::string_view::npos) {
    return damaged("it is cut short");
  }
  Symbols kernels;
  for (const KernelDeclaration& kernel : declared_kernels(image)) {
    kernels.insert(kernel.symbol);
  }
  return kernels;
}

}  // namespace

Result<void> check_image(const Code& code) {
  const Result<Symbols> found = code.architecture.starts_with("sm_") ? kernels_of_cubin(code.image)
                                                                     : kernels_of_ptx(code.image);
  CUACTOR_TRY(found);
  for (const KernelDeclaration& kernel : code.kernels) {
    if (!found->contains(kernel.symbol)) {
      return damaged(fmt::format("it lacks the kernel {}", kernel.symbol));
    }
  }
  return {};
}

}  // namespace cuactor::detail

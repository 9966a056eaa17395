#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/tensor/shapes.hpp>
#include <cuactor/serving/protocol/tensors.hpp>

namespace cuactor::detail::serving {
namespace {

/// In the order of `DType`.
constexpr std::array<std::string_view, 10> datatypes{"FP32",  "FP64",  "FP16",   "BF16",  "INT8",
                                                     "UINT8", "INT32", "UINT32", "INT64", "BOOL"};
static_assert(datatypes.size() == static_cast<std::size_t>(DType::boolean) + 1);

Error about_tensor(std::string_view name, Error error) {
  return within("the tensor " + printable(name), std::move(error));
}

}  // namespace

std::string_view datatype_name(DType dtype) {
  return datatypes.at(static_cast<std::size_t>(dtype));
}

std::optional<DType> dtype_named(std::string_view datatype) {
  const auto* found = std::ranges::find(datatypes, datatype);
  if (found == datatypes.end()) {
    return std::nullopt;
  }
  return static_cast<DType>(found - datatypes.begin());
}

Result<TensorHeader> check_tensor(std::string_view name, std::string_view datatype,
                                  std::span<const std::int64_t> shape, std::size_t most_bytes) {
  const std::optional<DType> dtype = dtype_named(datatype);
  if (!dtype) {
    return about_tensor(name, invalid("its datatype is \"{}\", but must be one of {}",
                                      printable(datatype), fmt::join(datatypes, ", ")));
  }
  if (shape.size() > max_rank) {
    return about_tensor(name, invalid("its shape has more than {} axes", max_rank));
  }
  TensorHeader header{.dtype = *dtype};
  for (const std::int64_t size : shape) {
    header.shape.push_back(size);
  }
  const Result<Layout> layout = packed_layout(header.shape, Format::row_major, *dtype);
  if (!layout) {
    return about_tensor(name, layout.error());
  }
  header.count = static_cast<std::size_t>(layout->count());
  if (header.count > most_bytes / size_of(*dtype)) {
    return about_tensor(name, invalid("{} {} is larger than the {} bytes that are left for it",
                                      datatype, header.shape, most_bytes));
  }
  header.bytes = header.count * size_of(*dtype);
  return header;
}

Result<HostArray> from_raw(std::string_view name, const TensorHeader& header,
                           std::string_view raw) {
  if (raw.size() != header.bytes) {
    return about_tensor(name, invalid("it has {} bytes, but {} {} takes {}", raw.size(),
                                      datatype_name(header.dtype), header.shape, header.bytes));
  }
  if (header.dtype == DType::boolean &&
      std::ranges::any_of(raw, [](char byte) { return byte != 0 && byte != 1; })) {
    return about_tensor(name, invalid("it has a boolean that is neither 0 nor 1"));
  }
  const std::span<const std::byte> bytes = std::as_bytes(std::span(raw));
  return HostArray(header.dtype, header.shape, std::vector(bytes.begin(), bytes.end()));
}

}  // namespace cuactor::detail::serving

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/models/onnx/wire.hpp>
#include <cuactor/serving/grpc/infer_fields.hpp>
#include <cuactor/serving/grpc/typed_contents.hpp>

namespace cuactor::detail::serving {
namespace {

using infer_fields::Contents;

std::string_view contents_name(Contents field) {
  constexpr std::array names{"bool_contents", "int_contents",    "int64_contents",
                             "uint_contents", "uint64_contents", "fp32_contents",
                             "fp64_contents", "bytes_contents"};
  return names.at(static_cast<std::size_t>(field) - 1);
}

/// Calls `visit` with each run of encoded elements of type `T`. Protobuf lets a writer cut a list
/// into any number of runs, and `contents` into any number of messages.
template <class T, class Visit>
Result<void> for_each_contents_run(std::string_view tensor, Contents wanted, const Visit& visit) {
  for (onnx::Fields part(tensor); part.next();) {
    if (part.name<infer_fields::Tensor>() != infer_fields::Tensor::contents) {
      continue;
    }
    for (onnx::Fields field(part.bytes()); field.next();) {
      const auto name = field.name<Contents>();
      if (name == wanted) {
        CUACTOR_TRY(visit(std::is_floating_point_v<T> ? field.fixed(sizeof(T)) : field.varints()));
      } else if (name <= Contents::bytes_contents) {
        return invalid("it has {}, but its datatype belongs in {}", contents_name(name),
                       contents_name(wanted));
      }
    }
  }
  return {};
}

template <class T>
std::size_t elements_in_run(std::string_view run) {
  if constexpr (std::is_floating_point_v<T>) {
    return run.size() / sizeof(T);
  } else {
    std::size_t count = 0;
    for (; !run.empty(); ++count) {
      onnx::take_varint(run);
    }
    return count;
  }
}

/// Writes the run's elements from `next` on, and moves that past them.
template <class T>
Result<void> decode_contents_run(std::string_view run, std::byte*& next) {
  if constexpr (std::is_floating_point_v<T>) {
    next = std::ranges::copy(std::as_bytes(std::span(run)), next).out;
  } else {
    constexpr std::int64_t least{std::numeric_limits<T>::min()};
    constexpr std::int64_t most{std::numeric_limits<T>::max()};
    while (!run.empty()) {
      const std::int64_t value = onnx::take_varint(run);
      if (value < least || value > most) {
        return invalid("it has the element {}, but its datatype goes from {} to {}", value, least,
                       most);
      }
      const auto element = static_cast<T>(value);
      std::memcpy(next, &element, sizeof(T));
      next += sizeof(T);
    }
  }
  return {};
}

template <class T>
Result<HostArray> decode_contents(const TensorHeader& header, std::string_view tensor,
                                  Contents field) {
  // Counted first, so that a shape takes no memory without the elements to fill it.
  std::size_t count = 0;
  CUACTOR_TRY(for_each_contents_run<T>(tensor, field, [&](std::string_view run) {
    count += elements_in_run<T>(run);
    return Result<void>{};
  }));
  if (count != header.count) {
    return invalid("it has {} elements in {}, but the shape {} takes {}", count,
                   contents_name(field), header.shape, header.count);
  }
  std::vector<std::byte> bytes(header.bytes);
  std::byte* next = bytes.data();
  CUACTOR_TRY(for_each_contents_run<T>(
      tensor, field, [&](std::string_view run) { return decode_contents_run<T>(run, next); }));
  return HostArray(header.dtype, header.shape, std::move(bytes));
}

Result<HostArray> decode_contents_of_dtype(const TensorHeader& header, std::string_view tensor) {
  switch (header.dtype) {
    case DType::f32:
      return decode_contents<float>(header, tensor, Contents::fp32_contents);
    case DType::f64:
      return decode_contents<double>(header, tensor, Contents::fp64_contents);
    case DType::i8:
      return decode_contents<std::int8_t>(header, tensor, Contents::int_contents);
    case DType::u8:
      return decode_contents<std::uint8_t>(header, tensor, Contents::uint_contents);
    case DType::i32:
      return decode_contents<std::int32_t>(header, tensor, Contents::int_contents);
    case DType::u32:
      return decode_contents<std::uint32_t>(header, tensor, Contents::uint_contents);
    case DType::i64:
      return decode_contents<std::int64_t>(header, tensor, Contents::int64_contents);
    case DType::boolean:
      return decode_contents<bool>(header, tensor, Contents::bool_contents);
    default:
      if (header.count == 0) {
        return HostArray(header.dtype, header.shape, std::vector<std::byte>{});
      }
      return invalid("{} has no field in contents, so it must be sent in raw_input_contents",
                     datatype_name(header.dtype));
  }
}

}  // namespace

Result<HostArray> from_typed_contents(std::string_view name, const TensorHeader& header,
                                      std::string_view tensor) {
  Result<HostArray> array = decode_contents_of_dtype(header, tensor);
  return array ? std::move(array) : within("the tensor " + printable(name), array.error());
}

}  // namespace cuactor::detail::serving

#include <algorithm>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/models/lowering/toolkit.hpp>

namespace cuactor::detail::ir {

AnyTensor sound_tensor(AnyTensor x) {
  if (const std::shared_ptr<const Error>& defect = Tensors::ref(x).defect) {
    throw Exception(*defect);
  }
  return x;
}

std::size_t axis_in(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) {
    reject("axis {} is not one of {} axes", axis, rank);
  }
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

Dims to_dims(std::span<const std::int64_t> figures) {
  if (figures.size() > max_rank) {
    decline("it needs {} axes, but a tensor has at most {}", figures.size(), max_rank);
  }
  return Dims(figures);
}

std::int64_t count_of(const Dims& shape, std::size_t first, std::size_t last) {
  std::int64_t count = 1;
  for (std::size_t axis = first; axis < std::min(last, shape.size()); ++axis) {
    if (__builtin_mul_overflow(count, shape[axis], &count)) {
      reject("shape {} is too large", shape);
    }
  }
  return count;
}

const Dims& shape_with_rank(const OperatorCall& call, std::size_t index, std::size_t least,
                            std::size_t most) {
  const Dims& shape = call.shape(index);
  if (shape.size() < least || shape.size() > most) {
    reject("input {} has shape {}, but must have {} axes", index, shape,
           least == most ? std::to_string(least) : fmt::format("from {} to {}", least, most));
  }
  return shape;
}

Scalar scalar_input(const OperatorCall& call, std::size_t index) {
  const HostArray& values = call.host_input(index);
  if (values.size() != 1) {
    reject("input {} has shape {}, but must be one number", index, values.shape());
  }
  return dtypes::floating.contains(values.dtype()) ? Scalar(values.to_reals()[0])
                                                   : Scalar(values.to_integers()[0]);
}

std::vector<std::int64_t> attribute_or_input(const OperatorCall& call, std::string_view name,
                                             std::size_t index) {
  return call.has_input(index) ? call.host_input(index).to_integers()
                               : call.attributes().integers(name);
}

AnyTensor reshaped(OperatorCall& call, const AnyTensor& x, const Dims& shape) {
  AnyTensor view = sound_tensor(x).reshape(shape);
  if (!Tensors::ref(view).defect) {
    return view;
  }
  return sound_tensor(as_format(call, x, Format::row_major).reshape(shape));
}

AnyTensor as_dtype(OperatorCall& call, const AnyTensor& x, DType dtype) {
  return x.dtype() == dtype ? sound_tensor(x) : call.compute(Cast<Any, Any>{x}, {.dtype = dtype});
}

AnyTensor as_format(OperatorCall& call, const AnyTensor& x, Format format) {
  return sound_tensor(x).is_contiguous(format) ? x : call.compute(Copy<Any>{x}, {.format = format});
}

AnyTensor copy_of(OperatorCall& call, const AnyTensor& x) {
  return call.compute(Cast<Any, Any>{x});  // Unlike a `Copy`, it keeps channels last.
}

AnyTensor filled_with(OperatorCall& call, DType dtype, const Dims& shape, const Scalar& value) {
  const std::string name = fmt::format("{} {} {}", to_string(dtype), value.integer(), value.real());
  const AnyTensor element = call.once(name, {}, [&] {
    AnyTensor made = call.sender().uninitialized(dtype, {});
    call.send(Fill<Any>{made, value});
    return made;
  });
  return sound_tensor(element.expand(shape));
}

AnyTensor uploaded(OperatorCall& call, const HostArray& values) {
  const std::span<const std::byte> bytes = values.bytes();
  std::string name = fmt::format("{} {} ", to_string(values.dtype()), values.shape());
  name.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return sound_tensor(call.once(name, {}, [&] {
    return call.sender().upload_bytes(values.dtype(), values.shape(), {bytes.begin(), bytes.end()});
  }));
}

}  // namespace cuactor::detail::ir

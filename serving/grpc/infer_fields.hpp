#pragma once

// The numbers that protocol/inference.proto gives the fields of an inference.

#include <cstddef>
#include <cstdint>
#include <string>

#include <protozero/buffer_string.hpp>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>

namespace cuactor::detail::serving::infer_fields {

enum class Request : std::uint32_t {
  model_name = 1,
  model_version = 2,
  id = 3,
  parameters = 4,
  inputs = 5,
  outputs = 6,
  raw_input_contents = 7,
};

enum class Response : std::uint32_t {
  model_name = 1,
  model_version = 2,
  id = 3,
  outputs = 5,
  raw_output_contents = 6,
};

enum class StreamResponse : std::uint32_t { error_message = 1, infer_response = 2 };

/// A request's input, and a response's output.
enum class Tensor : std::uint32_t {
  name = 1,
  datatype = 2,
  shape = 3,
  parameters = 4,
  contents = 5,
};

enum class RequestedOutput : std::uint32_t { name = 1, parameters = 2 };

enum class Contents : std::uint32_t {
  bool_contents = 1,
  int_contents = 2,
  int64_contents = 3,
  uint_contents = 4,
  uint64_contents = 5,
  fp32_contents = 6,
  fp64_contents = 7,
  bytes_contents = 8,
};

enum class MapEntry : std::uint32_t { key = 1, value = 2 };

enum class Parameter : std::uint32_t { int64_param = 2, uint64_param = 5 };

/// Appends the start of a field of `size` bytes. protozero can only write it with those bytes.
template <class Field>
void append_field_start(std::string& bytes, Field field, std::size_t size) {
  protozero::add_varint_to_buffer(
      &bytes, protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited));
  protozero::add_varint_to_buffer(&bytes, size);
}

}  // namespace cuactor::detail::serving::infer_fields

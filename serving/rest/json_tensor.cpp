#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/kernels/common/element.hpp>
#include <cuactor/serving/rest/json_cursor.hpp>
#include <cuactor/serving/rest/json_elements.hpp>
#include <cuactor/serving/rest/json_tensor.hpp>

namespace cuactor::detail::serving {
namespace {

/// Goes through nested arrays, and checks that they form a rectangular block.
class NestedArrays {
 public:
  explicit NestedArrays(std::string_view text) : text_(text) {}

  /// Calls `take(token)` for each element, until one gives an error.
  template <class Take>
  Result<void> read(const Take& take, std::size_t depth = 0) {
    if (!skip('[')) {
      return invalid("its data must be an array");
    }
    if (depth == max_rank) {
      return invalid("its data is nested deeper than {} levels", max_rank);
    }
    std::size_t length = 0;
    for (; !skip(']'); ++length) {
      if (length > 0 && !skip(',')) {
        return invalid("its data needs a comma or ] before {}", printable(excerpt()));
      }
      const bool is_array = peek() == '[';
      if (!agrees(holds_arrays_[depth], is_array)) {
        return invalid("its data is ragged: it has numbers and arrays at the same depth");
      }
      CUACTOR_TRY(is_array ? read(take, depth + 1) : take(token()));
    }
    if (!agrees(lengths_[depth], length)) {
      return invalid("its data is ragged: one array has the length {}, and another {}",
                     *lengths_[depth], length);
    }
    return {};
  }

  /// After `read`: the length of the arrays at each depth.
  [[nodiscard]] std::vector<std::size_t> lengths() const {
    std::vector<std::size_t> found;
    for (const std::optional<std::size_t>& length : lengths_) {
      if (length) {
        found.push_back(*length);
      }
    }
    return found;
  }

 private:
  /// The first value is kept, and later ones are compared with it.
  template <class T>
  static bool agrees(std::optional<T>& first, T value) {
    first = first.value_or(value);
    return *first == value;
  }

  /// The next byte that is not white space, or zero at the end.
  char peek() {
    while (at_ < text_.size() && is_json_space(text_[at_])) {
      ++at_;
    }
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  bool skip(char byte) {
    const bool is_next = peek() == byte;
    at_ += is_next ? 1 : 0;
    return is_next;
  }

  std::string_view token() {
    const std::size_t start = at_;
    while (at_ < text_.size() && text_[at_] != ',' && text_[at_] != ']' &&
           !is_json_space(text_[at_])) {
      ++at_;
    }
    return text_.substr(start, at_ - start);
  }

  [[nodiscard]] std::string_view excerpt() const { return text_.substr(at_, 16); }

  std::string_view text_;
  std::size_t at_ = 0;
  std::array<std::optional<std::size_t>, max_rank> lengths_{};
  std::array<std::optional<bool>, max_rank> holds_arrays_{};
};

/// Whether each array ends where an axis does. So [2, 3, 4] may come nested as [2, 12] or [24], but
/// not as [3, 8], which is more likely a mistake about the order of the axes.
bool nests_like(const std::vector<std::size_t>& lengths, const Dims& shape) {
  std::size_t nested = 1;
  std::size_t spanned = 1;
  const std::int64_t* axis = shape.begin();
  for (const std::size_t length : lengths) {
    nested *= length;
    while (spanned != nested && axis != shape.end()) {
      spanned *= static_cast<std::size_t>(*axis++);
    }
    if (spanned != nested) {
      return false;
    }
  }
  return true;
}

template <Element T>
Error wrong_element(std::size_t index, std::string_view token) {
  std::string wanted = "true, false, 0 or 1";
  if constexpr (Floating<T>) {
    wanted = "a number within its range";
  } else if constexpr (Integer<T>) {
    wanted = fmt::format("a whole number from {} to {}", +std::numeric_limits<T>::min(),
                         +std::numeric_limits<T>::max());
  }
  return invalid("element {} of its data is {}, but {} takes {}", index,
                 token.empty() ? "missing" : printable(token), datatype_name(dtype_of<T>), wanted);
}

template <Element T>
Result<HostArray> read_json_elements(const TensorHeader& header, std::string_view text) {
  std::vector<T> values;
  values.reserve(std::min(header.count, text.size() / 2));  // Each takes a digit and a comma.
  std::size_t count = 0;
  NestedArrays arrays(text);
  CUACTOR_TRY(arrays.read([&](std::string_view token) -> Result<void> {
    const std::optional<T> value = parse_json_element<T>(token);
    if (!value) {
      return wrong_element<T>(count, token);
    }
    if (++count <= header.count) {
      values.push_back(*value);
    }
    return {};
  }));
  if (count != header.count) {
    return invalid("its data has {} elements, but its shape {} has {}", count, header.shape,
                   header.count);
  }
  if (const std::vector<std::size_t> lengths = arrays.lengths();
      !nests_like(lengths, header.shape)) {
    return invalid("its data is nested as {}, but its shape is {}", lengths, header.shape);
  }
  return HostArray(header.shape, std::move(values));
}

}  // namespace

Result<HostArray> read_json_tensor(const TensorHeader& header, std::string_view text) {
  return visit_element(header.dtype,
                       [&]<class T>() { return read_json_elements<T>(header, text); });
}

void append_json_tensor(std::string& text, const HostArray& array) {
  text += '[';
  visit_element(array.dtype(), [&]<class T>() {
    for (const T value : array.view<T>().value()) {
      append_json_element(text, value);
      text += ',';
    }
  });
  if (text.back() == ',') {
    text.pop_back();
  }
  text += ']';
}

}  // namespace cuactor::detail::serving

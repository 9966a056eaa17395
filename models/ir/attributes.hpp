#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <cuactor/models/weights/stored_tensor.hpp>

namespace cuactor {

namespace detail::ir {
struct Graph;
}

/// The named settings of a model's node, such as `axis`. Each getter gives `if_absent` for a name
/// that the node lacks. It throws `Exception` if there is neither, or the value has another type.
class Attributes {
 public:
  using Value = std::variant<std::int64_t, double, std::string, std::vector<std::int64_t>,
                             std::vector<double>, std::vector<std::string>, StoredTensor,
                             std::shared_ptr<const detail::ir::Graph>>;
  using Map = std::map<std::string, Value, std::less<>>;

  Attributes() = default;
  Attributes(std::initializer_list<Map::value_type> values) : values_(values) {}

  [[nodiscard]] bool has(std::string_view name) const { return values_.contains(name); }
  [[nodiscard]] std::int64_t integer(std::string_view name,
                                     std::optional<std::int64_t> if_absent = {}) const;
  [[nodiscard]] double real(std::string_view name, std::optional<double> if_absent = {}) const;
  [[nodiscard]] std::string text(std::string_view name,
                                 std::optional<std::string_view> if_absent = {}) const;
  /// An integer that is not 0.
  [[nodiscard]] bool flag(std::string_view name, bool if_absent = false) const;

  /// These three are empty if absent.
  [[nodiscard]] std::vector<std::int64_t> integers(std::string_view name) const;
  [[nodiscard]] std::vector<double> reals(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view name) const;

  [[nodiscard]] const StoredTensor& tensor(std::string_view name) const;
  /// A branch of an `If`, or the body of a loop.
  [[nodiscard]] const detail::ir::Graph& graph(std::string_view name) const;

  [[nodiscard]] const Map& all() const { return values_; }
  void set(std::string name, Value value) {
    values_.insert_or_assign(std::move(name), std::move(value));
  }

 private:
  Map values_;
};

}  // namespace cuactor

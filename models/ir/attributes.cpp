#include <cuactor/base/status.hpp>
#include <cuactor/models/ir/attributes.hpp>

namespace cuactor {
namespace {

/// Null if it is absent and not `required`.
template <class T>
const T* find_attribute(const Attributes::Map& values, std::string_view name, const char* type,
                        bool required) {
  const auto found = values.find(name);
  if (found == values.end()) {
    if (required) {
      throw Exception(detail::invalid("the attribute {} is missing", name));
    }
    return nullptr;
  }
  const T* value = std::get_if<T>(&found->second);
  if (value == nullptr) {
    throw Exception(detail::invalid("the attribute {} is not {}", name, type));
  }
  return value;
}

template <class T>
std::vector<T> find_list(const Attributes::Map& values, std::string_view name, const char* type) {
  const auto* list = find_attribute<std::vector<T>>(values, name, type, false);
  return list == nullptr ? std::vector<T>() : *list;
}

}  // namespace

std::int64_t Attributes::integer(std::string_view name,
                                 std::optional<std::int64_t> if_absent) const {
  const auto* value = find_attribute<std::int64_t>(values_, name, "an integer", !if_absent);
  return value == nullptr ? *if_absent : *value;
}

double Attributes::real(std::string_view name, std::optional<double> if_absent) const {
  const auto* value = find_attribute<double>(values_, name, "a floating number", !if_absent);
  return value == nullptr ? *if_absent : *value;
}

std::string Attributes::text(std::string_view name,
                             std::optional<std::string_view> if_absent) const {
  const auto* value = find_attribute<std::string>(values_, name, "a string", !if_absent);
  return value == nullptr ? std::string(*if_absent) : *value;
}

bool Attributes::flag(std::string_view name, bool if_absent) const {
  return integer(name, if_absent ? 1 : 0) != 0;
}

std::vector<std::int64_t> Attributes::integers(std::string_view name) const {
  return find_list<std::int64_t>(values_, name, "a list of integers");
}

std::vector<double> Attributes::reals(std::string_view name) const {
  return find_list<double>(values_, name, "a list of floating numbers");
}

std::vector<std::string> Attributes::texts(std::string_view name) const {
  return find_list<std::string>(values_, name, "a list of strings");
}

const StoredTensor& Attributes::tensor(std::string_view name) const {
  return *find_attribute<StoredTensor>(values_, name, "a tensor", true);
}

const detail::ir::Graph& Attributes::graph(std::string_view name) const {
  return **find_attribute<std::shared_ptr<const detail::ir::Graph>>(values_, name, "a graph", true);
}

}  // namespace cuactor

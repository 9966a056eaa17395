#include <array>
#include <bit>
#include <span>
#include <string_view>
#include <utility>

#include <cuactor/base/layout.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/models/lowering/value.hpp>

namespace cuactor::detail::ir {
namespace {

template <class T>
std::string_view as_characters(std::span<const T> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

struct AddAttribute {
  Fingerprint* to;

  void operator()(std::int64_t value) const { to->add(static_cast<std::uint64_t>(value)); }
  void operator()(double value) const { to->add(std::bit_cast<std::uint64_t>(value)); }
  void operator()(const std::string& value) const { to->add(value); }
  // The model keeps these two alive, so their addresses name them.
  void operator()(const StoredTensor& value) const {
    to->add(reinterpret_cast<std::uintptr_t>(value.bytes.view().data()));
  }
  void operator()(const std::shared_ptr<const Graph>& value) const {
    to->add(reinterpret_cast<std::uintptr_t>(value.get()));
  }
  template <class T>
  void operator()(const std::vector<T>& values) const {
    for (const T& value : values) {
      (*this)(value);
    }
  }
};

}  // namespace

Value known_value(HostArray values) {
  Fingerprint fingerprint;
  fingerprint.add(to_string(values.dtype()))
      .add(as_characters(std::span<const std::int64_t>(values.shape())))
      .add(as_characters(values.bytes()));
  return {.dtype = values.dtype(),
          .shape = values.shape(),
          .is_constant = true,
          .known = values,
          .fingerprint = fingerprint.value()};
}

Result<Value> initializer_value(ValueId id, const StoredTensor& stored) {
  if (Layout{.shape = stored.shape}.count() > most_known_elements) {
    return Value{.dtype = stored.dtype,
                 .shape = stored.shape,
                 .is_constant = true,
                 .fingerprint = Fingerprint().add("initializer").add(id).value(),
                 .initializer = id};
  }
  std::vector<std::byte> bytes(stored.bytes.size());
  CUACTOR_TRY(stored.bytes.read(0, bytes));
  return known_value(HostArray(stored.dtype, stored.shape, std::move(bytes)));
}

Fingerprint& Fingerprint::add(std::uint64_t number) {
  const std::array both{hash_, number};
  hash_ = std::hash<std::string_view>{}(as_characters(std::span<const std::uint64_t>(both)));
  return *this;
}

Fingerprint& Fingerprint::add(std::string_view bytes) {
  return add(std::hash<std::string_view>{}(bytes));
}

Fingerprint& Fingerprint::add(const Node& node) {
  add(node.domain).add(node.type).add(static_cast<std::uint64_t>(node.opset));
  add(node.outputs.size());
  for (const auto& [name, attribute] : node.attributes.all()) {
    std::visit(AddAttribute{&add(name)}, attribute);
  }
  return *this;
}

}  // namespace cuactor::detail::ir

#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/onnx/fields.hpp>
#include <cuactor/models/onnx/scope.hpp>
#include <cuactor/models/onnx/wire.hpp>

namespace cuactor::detail::onnx {

void Scope::define(std::string_view name, ir::ValueId value) {
  if (name.empty()) {
    reject("an input or an initializer has no name");
  }
  if (!values.emplace(name, value).second) {
    reject("the value {} is defined twice", full_name(name));
  }
}

std::optional<ir::ValueId> Scope::find(std::string_view name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
    if (const auto found = scope->values.find(name); found != scope->values.end()) {
      return found->second;
    }
  }
  return std::nullopt;
}

std::string Scope::full_name(std::string_view name) const {
  return call == nullptr ? printable_name(name)
                         : printable_name(fmt::format("{}/{}", call->name, name));
}

BoundAttributes Scope::bind(const Views& attributes, const std::string& place,
                            Reading& reading) const {
  BoundAttributes bound;
  for (const std::string_view message : attributes) {
    const std::string_view name = text_in(message, AttributeField::name);
    const std::string_view reference = text_in(message, AttributeField::reference);
    if (name.empty()) {
      reject("{} has an attribute without a name", place);
    }
    BoundAttribute attribute{message, this};
    if (!reference.empty()) {
      if (call == nullptr) {
        reject("the attribute {} of {} refers to {}, but is in no function", printable_name(name),
               place, printable_name(reference));
      }
      const auto given = call->attributes.find(reference);
      if (given == call->attributes.end()) {
        continue;
      }
      attribute = given->second;
      reading.inlined_bytes.take(attribute.message.size());
    }
    if (!bound.emplace(name, attribute).second) {
      reject("{} has the attribute {} twice", place, printable_name(name));
    }
  }
  return bound;
}

}  // namespace cuactor::detail::onnx

#include <vector>

#include <fmt/ranges.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/text_format.h>

#include <cuactor/serving/rest/json_document.hpp>
#include <cuactor/serving/rest/message_json.hpp>

namespace cuactor::detail::serving {
namespace {

/// `index` is -1 for a field that is not repeated.
std::string field_value_json(const google::protobuf::Message& message,
                             const google::protobuf::FieldDescriptor* field, int index) {
  using google::protobuf::FieldDescriptor;
  const google::protobuf::Reflection& values = *message.GetReflection();
  if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
    return message_json(index < 0 ? values.GetMessage(message, field)
                                  : values.GetRepeatedMessage(message, field, index));
  }
  if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    return json_string(index < 0 ? values.GetString(message, field)
                                 : values.GetRepeatedString(message, field, index));
  }
  // The text format spells integers and booleans as JSON does.
  std::string text;
  google::protobuf::TextFormat::PrintFieldValueToString(message, field, index, &text);
  return field->cpp_type() == FieldDescriptor::CPPTYPE_ENUM ? json_string(text) : text;
}

}  // namespace

std::string message_json(const google::protobuf::Message& message) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  const google::protobuf::Reflection& values = *message.GetReflection();
  std::vector<std::string> members;
  for (int number = 0; number < type.field_count(); ++number) {
    const google::protobuf::FieldDescriptor* field = type.field(number);
    const std::string key = json_string(field->name());
    if (field->is_repeated()) {
      std::vector<std::string> items(static_cast<std::size_t>(values.FieldSize(message, field)));
      for (int index = 0; std::string& item : items) {
        item = field_value_json(message, field, index++);
      }
      members.push_back(fmt::format("{}:[{}]", key, fmt::join(items, ",")));
    } else if (!field->has_presence() || values.HasField(message, field)) {
      members.push_back(fmt::format("{}:{}", key, field_value_json(message, field, -1)));
    }
  }
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

}  // namespace cuactor::detail::serving

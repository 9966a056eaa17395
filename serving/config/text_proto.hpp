#pragma once

// Reads protobuf's text format into a message that declares only some of the text's fields.

#include <string>
#include <string_view>
#include <vector>

#include <cuactor/base/result.hpp>

namespace google::protobuf {
class Message;
}

namespace cuactor::detail::serving {

/// One place where the text sets a field.
struct TextField {
  /// Such as "input.reshape".
  std::string path{};
  int line = 0;
  /// The first token of its value.
  std::string value{};
  /// Whether the message declares it. If not, the fields inside it are not listed.
  bool is_declared = false;
};

/// Fills `message`, and lists the text's fields in order. An error begins with `file` and the line.
Result<std::vector<TextField>> parse_text_proto(std::string_view text, const std::string& file,
                                                google::protobuf::Message& message);

}  // namespace cuactor::detail::serving

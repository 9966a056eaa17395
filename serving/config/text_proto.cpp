// TextFormat can skip unknown fields, but it does not list them, and it fails on one that is
// written as `instance_group [ {...} ]`, which is the usual way. So we first take them out, with
// protobuf's own tokenizer, and TextFormat reads the rest. Each token stays on its line.

#include <algorithm>
#include <optional>
#include <utility>

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>

#include <cuactor/base/status.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/serving/config/text_proto.hpp>

namespace cuactor::detail::serving {
namespace {

using TextTokenizer = google::protobuf::io::Tokenizer;

/// Keeps the first mistake. protobuf counts lines from 0.
class TextMistakes : public google::protobuf::io::ErrorCollector {
 public:
  explicit TextMistakes(std::string file) : file_(std::move(file)) {}

#if GOOGLE_PROTOBUF_VERSION < 4022000
  void AddError(int line, int /*column*/, const std::string& what) override { add(line, what); }
#else
  void RecordError(int line, int /*column*/, absl::string_view what) override {
    add(line, std::string(what));
  }
#endif

  void add(int line, const std::string& what) {
    if (!first_) {
      first_ = invalid("{}:{}: {}", file_, line + 1, printable_name(what));
    }
  }
  [[nodiscard]] const std::optional<Error>& first() const { return first_; }

 private:
  std::string file_;
  std::optional<Error> first_;
};

class DeclaredFieldFilter {
 public:
  DeclaredFieldFilter(TextTokenizer& tokens, TextMistakes& mistakes)
      : tokens_(tokens), mistakes_(mistakes) {}

  /// Copies the fields of one message, up to its closing bracket. It recurses only as deep as the
  /// declared messages nest.
  void copy_fields(const google::protobuf::Descriptor& message, const std::string& prefix) {
    while (token().type == TextTokenizer::TYPE_IDENTIFIER) {
      const auto* field = message.FindFieldByName(token().text);
      const bool keeps = field != nullptr;
      TextField found{
          .path = prefix + token().text, .line = token().line + 1, .is_declared = keeps};
      advance(keeps);
      accept(":", keeps);
      found.value = token().text;
      fields_.push_back(found);
      if (keeps && field->message_type() != nullptr) {
        copy_messages(*field->message_type(), found.path + ".");
      } else {
        pass_value(keeps);
      }
      accept(",;", keeps);
    }
  }

  /// What is left after the last field is a mistake, which TextFormat then words.
  std::string finish() {
    while (token().type != TextTokenizer::TYPE_END) {
      advance(true);
    }
    return std::move(kept_);
  }
  std::vector<TextField> take_fields() { return std::move(fields_); }

 private:
  [[nodiscard]] const TextTokenizer::Token& token() const { return tokens_.current(); }
  [[nodiscard]] bool is_at(std::string_view symbols) const {
    return token().type == TextTokenizer::TYPE_SYMBOL &&
           symbols.find(token().text) != std::string_view::npos;
  }

  void advance(bool keeps) {
    if (keeps) {
      kept_.append(static_cast<std::size_t>(token().line - line_), '\n');
      line_ = token().line;
      kept_ += token().text + ' ';
    }
    tokens_.Next();
  }

  bool accept(std::string_view symbols, bool keeps) {
    const bool is_there = is_at(symbols);
    if (is_there) {
      advance(keeps);
    }
    return is_there;
  }

  void copy_messages(const google::protobuf::Descriptor& message, const std::string& prefix) {
    const bool is_list = accept("[", true);
    while (accept("{<", true)) {
      copy_fields(message, prefix);
      if (!accept("}>", true) || !is_list || !accept(",", true)) {
        break;
      }
    }
    if (is_list) {
      accept("]", true);
    }
  }

  /// A number, a word, adjacent strings, or all up to the matching bracket.
  void pass_value(bool keeps) {
    const int first_line = token().line;
    accept("-", keeps);
    int depth = 0;
    bool was_string = false;
    do {
      depth += is_at("[{<") ? 1 : is_at("]}>") ? -1 : 0;
      if (depth < 0 || token().type == TextTokenizer::TYPE_END) {
        mistakes_.add(first_line, "a value is missing, or its bracket is not closed");
        return;
      }
      was_string = token().type == TextTokenizer::TYPE_STRING;
      advance(keeps);
    } while (depth > 0 || (was_string && token().type == TextTokenizer::TYPE_STRING));
  }

  TextTokenizer& tokens_;
  TextMistakes& mistakes_;
  std::string kept_;
  int line_ = 0;
  std::vector<TextField> fields_;
};

}  // namespace

Result<std::vector<TextField>> parse_text_proto(std::string_view text, const std::string& file,
                                                google::protobuf::Message& message) {
  // A comment ends only at a line feed, so one in a file with bare carriage returns would hide the
  // rest of it.
  std::string lines(text);
  if (lines.find('\n') == std::string::npos) {
    std::ranges::replace(lines, '\r', '\n');
  }
  TextMistakes mistakes(file);
  google::protobuf::io::ArrayInputStream input(lines.data(), static_cast<int>(lines.size()));
  TextTokenizer tokens(&input, &mistakes);
  tokens.set_comment_style(TextTokenizer::SH_COMMENT_STYLE);
  tokens.set_allow_f_after_float(true);
  tokens.Next();
  DeclaredFieldFilter filter(tokens, mistakes);
  filter.copy_fields(*message.GetDescriptor(), "");

  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&mistakes);
  if (!parser.ParseFromString(filter.finish(), &message)) {
    mistakes.add(0, "this is not protobuf's text format");
  }
  if (mistakes.first()) {
    return *mistakes.first();
  }
  return filter.take_fields();
}

}  // namespace cuactor::detail::serving

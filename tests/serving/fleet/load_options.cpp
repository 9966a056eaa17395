#include <algorithm>
#include <sstream>
#include <stdexcept>

#include "load_options.hpp"

namespace cuactor::test::fleet {

const char* const usage = R"(usage: fleet-load --model NAME HOST:PORT... [OPTION...]

Keeps a model busy through one RemoteModel, and checks every answer. SIGTERM ends it early.
It exits with 1 if a run failed or an answer was wrong, and with 2 if it could not start.

  --callers N            each has one run at a time (16)
  --seconds S            (10)
  --shape INPUT=1x128    by default the model's own, with 1 for each axis that varies
  --range INPUT=LOW:HIGH of its random values (-1:1 for floating inputs, 1:1 for others)
  --deadline-ms MS       for each run (none)
  --factor F             the first output must be F times the first input. Without it, each
                         answer must be the one that its input got before the load began
  --tolerance T          as a share of an output's largest value (0.02)
  --silence-ms MS        RemoteOptions::silence_limit
  --authorities FILE, --certificate FILE, --key FILE, --server-name NAME     for TLS
  --abandon              exits at the end with runs in flight
)";

namespace {

double number_in(const std::string& text) {
  std::istringstream stream(text);
  double value = 0;
  if (!(stream >> value) || !stream.eof()) {
    throw std::invalid_argument("\"" + text + "\" is no number");
  }
  return value;
}

std::pair<std::string, std::string> split_at(char mark, const std::string& text) {
  const std::size_t place = text.rfind(mark);
  if (place == std::string::npos) {
    throw std::invalid_argument("\"" + text + "\" lacks a " + mark);
  }
  return {text.substr(0, place), text.substr(place + 1)};
}

Dims shape_in(const std::string& text) {
  Dims shape;
  std::istringstream sizes(text);
  for (std::string size; std::getline(sizes, size, 'x');) {
    if (shape.size() == max_rank || number_in(size) < 0) {
      throw std::invalid_argument("\"" + text + "\" is no shape");
    }
    shape.push_back(static_cast<std::int64_t>(number_in(size)));
  }
  return shape;
}

void set_option(LoadOptions& options, const std::string& name, const std::string& value) {
  const auto tls = [&]() -> TlsFiles& {
    return options.remote.tls ? *options.remote.tls : options.remote.tls.emplace();
  };
  if (name == "--model") {
    options.model = value;
  } else if (name == "--callers") {
    options.callers = static_cast<std::size_t>(std::max(1.0, number_in(value)));
  } else if (name == "--seconds") {
    options.seconds = number_in(value);
  } else if (name == "--shape") {
    const auto [input, shape] = split_at('=', value);
    options.shapes[input] = shape_in(shape);
  } else if (name == "--range") {
    const auto [input, range] = split_at('=', value);
    const auto [low, high] = split_at(':', range);
    options.ranges[input] = {number_in(low), number_in(high)};
  } else if (name == "--deadline-ms") {
    options.deadline_ms = number_in(value);
  } else if (name == "--factor") {
    options.factor = number_in(value);
  } else if (name == "--tolerance") {
    options.tolerance = number_in(value);
  } else if (name == "--silence-ms") {
    options.remote.silence_limit = std::chrono::milliseconds(std::stol(value));
  } else if (name == "--authorities") {
    tls().authorities = value;
  } else if (name == "--certificate") {
    tls().certificate = value;
  } else if (name == "--key") {
    tls().key = value;
  } else if (name == "--server-name") {
    options.remote.server_name = value;
  } else {
    throw std::invalid_argument("there is no option " + name);
  }
}

}  // namespace

LoadOptions parse_load_options(const std::vector<std::string>& arguments) {
  LoadOptions options;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const std::string& word = arguments[index];
    if (!word.starts_with("--")) {
      options.addresses.push_back(word);
    } else if (word == "--abandon") {
      options.abandons = true;
    } else if (++index < arguments.size()) {
      set_option(options, word, arguments[index]);
    } else {
      throw std::invalid_argument(word + " needs a value");
    }
  }
  options.remote.most_running = std::max(options.remote.most_running, options.callers);
  return options;
}

}  // namespace cuactor::test::fleet

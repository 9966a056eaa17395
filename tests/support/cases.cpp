#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include <cuactor/base/layout.hpp>

#include "support/cases.hpp"

namespace cuactor::test {
namespace {

constexpr const char* header = "cuactor-fixtures 1";

std::string path_of(const std::string& family) {
  const char* data = std::getenv("CUACTOR_TEST_DATA");  // NOLINT(concurrency-mt-unsafe)
  const std::string folder =
      data == nullptr || *data == '\0' ? CUACTOR_FIXTURES : std::string(data) + "/fixtures";
  return folder + "/" + family + ".txt";
}

/// Up to a colon or the end. Streams do not read "nan" and "inf" themselves.
std::vector<double> read_numbers(std::istream& words) {
  std::vector<double> numbers;
  for (std::string word; words >> word && word != ":";) {
    char* end = nullptr;
    numbers.push_back(std::strtod(word.c_str(), &end));
    if (*end != '\0') {
      throw std::runtime_error(word + " is not a number");
    }
  }
  return numbers;
}

Array read_array(std::istream& words) {
  Array array;
  for (const double size : read_numbers(words)) {
    array.shape.push_back(static_cast<std::int64_t>(size));
  }
  array.values = read_numbers(words);
  if (std::ssize(array.values) != detail::Layout{.shape = array.shape}.count()) {
    throw std::runtime_error("the values do not fill " + to_string(array.shape));
  }
  return array;
}

DType dtype_named(const std::string& name) {
  const auto* found =
      std::ranges::find_if(all_dtypes, [&](DType dtype) { return to_string(dtype) == name; });
  if (found == all_dtypes.end()) {
    throw std::runtime_error(name + " is not a dtype");
  }
  return *found;
}

void read_line(const std::string& line, std::vector<OperationCase>& cases) {
  std::istringstream words(line);
  std::string key;
  std::string name;
  words >> key >> name;
  if (key == "case") {
    cases.push_back({.operation = name, .scale = read_numbers(words).at(0)});
  } else if (cases.empty()) {
    throw std::runtime_error("expected a case");
  } else if (key == "parameter") {
    cases.back().parameters[name] = read_numbers(words);
  } else if (key == "input") {
    cases.back().inputs[name] = read_array(words);
  } else if (key == "output") {
    cases.back().outputs[name] = read_array(words);
  } else if (key == "runs_in") {
    do {
      cases.back().dtypes.push_back(dtype_named(name));
    } while (words >> name);
  } else if (key == "input_dtype" || key == "output_dtype") {
    std::string dtype;
    words >> dtype;
    (key == "input_dtype" ? cases.back().inputs : cases.back().outputs).at(name).dtype =
        dtype_named(dtype);
  } else if (key == "in_place") {
    words >> cases.back().in_place[name];
  } else {
    throw std::runtime_error("a line cannot start with " + key);
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const OperationCase& given) {
  out << given.operation;
  for (const auto& [name, values] : given.parameters) {
    out << ", " << name << " =";
    for (const double value : values) {
      out << ' ' << value;
    }
  }
  for (const Arrays* arrays : {&given.inputs, &given.outputs}) {
    for (const auto& [name, array] : *arrays) {
      out << (arrays == &given.inputs ? ", reads " : ", writes ") << name << ' ' << array.shape;
    }
  }
  for (const auto& [output, input] : given.in_place) {
    out << ", " << output << " is " << input;
  }
  return out;
}

std::vector<OperationCase> read_fixtures(const std::string& family) {
  const std::string path = path_of(family);
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line) || line != header) {
    throw std::runtime_error(path + " is missing, or does not start with " + header);
  }
  std::vector<OperationCase> cases;
  for (int number = 2; std::getline(file, line); ++number) {
    try {
      if (!line.empty() && line[0] != '#') {
        read_line(line, cases);
      }
    } catch (const std::exception& error) {
      throw std::runtime_error(path + ":" + std::to_string(number) + ": " + error.what());
    }
  }
  return cases;
}

}  // namespace cuactor::test

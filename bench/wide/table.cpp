#include <algorithm>
#include <fstream>
#include <sstream>

#include <fmt/format.h>

#include "table.hpp"

namespace cuactor::bench::wide {
namespace {

Row parse_row(const std::string& line) {
  const std::size_t comment = line.find("# ");
  std::istringstream words(line.substr(0, comment));
  Row row;
  if (!(words >> row.name >> row.family >> row.dtype >> row.layout >> row.direction) ||
      comment == std::string::npos) {
    throw std::runtime_error("this row lacks a column: " + line);
  }
  row.source = line.substr(comment + 2);
  for (std::string word; words >> word;) {
    const std::size_t equals = word.find('=');
    row.settings[word.substr(0, equals)] =
        equals == std::string::npos ? "" : word.substr(equals + 1);
  }
  return row;
}

}  // namespace

std::string Row::text(const std::string& key, const char* otherwise) const {
  if (has(key)) {
    return settings.at(key);
  }
  if (otherwise == nullptr) {
    throw std::runtime_error("the row lacks the setting " + key);
  }
  return otherwise;
}

std::int64_t Row::integer(const std::string& key, const char* otherwise) const {
  return std::stoll(text(key, otherwise));
}

double Row::number(const std::string& key, const char* otherwise) const {
  return std::stod(text(key, otherwise));
}

Dims Row::dims(const std::string& key, const char* otherwise) const {
  std::istringstream parts(text(key, otherwise));
  Dims values;
  for (std::string part; std::getline(parts, part, 'x');) {
    values.push_back(std::stoll(part));
  }
  return values;
}

Dims Row::spatial(const std::string& key, const char* otherwise) const {
  const Dims given = dims(key, otherwise);
  return given.size() == 1 ? Dims::filled(dims("x").size() - 2, given[0]) : given;
}

double Row::target() const {
  return dtype == "f64" || (family == "attention" && has("dropout")) ? 2 : 1.25;
}

std::vector<Row> read_table(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) {
    throw std::runtime_error(path.string() + " could not be read");
  }
  std::vector<Row> rows;
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || line.starts_with('#')) {
      continue;
    }
    rows.push_back(parse_row(line));
    if (std::ranges::count(rows, rows.back().name, &Row::name) > 1) {
      throw std::runtime_error("two rows are named " + rows.back().name);
    }
  }
  return rows;
}

void shrink(Row& row) {
  for (auto& [key, value] : row.settings) {
    if (value.find_first_not_of("0123456789x") == std::string::npos) {
      std::vector<std::int64_t> smaller;
      for (const std::int64_t size : row.dims(key)) {
        smaller.push_back(std::min<std::int64_t>(size, 8));
      }
      value = fmt::to_string(fmt::join(smaller, "x"));
    }
  }
  row.settings["calls"] = "1";
}

DType dtype_named(std::string_view name) {
  for (const DType dtype : all_dtypes) {
    if (to_string(dtype) == name) {
      return dtype;
    }
  }
  throw std::runtime_error("there is no dtype " + std::string(name));
}

}  // namespace cuactor::bench::wide

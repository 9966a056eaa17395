// Checks that the table in docs/onnx-operators.md is the one that the library's operators give.
// With --write, it makes it so.
//
//   test-operator_page PAGE [--write]

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cuactor/models/operators/table.hpp>

namespace {

using cuactor::detail::ir::Operator;

/// All that follows this line of the page is generated.
constexpr std::string_view marker = "<!-- generated -->\n";
constexpr std::int64_t oldest_opset = 9;

/// What the rows of one operator lack. A limit that does not hold for all of them has its opsets.
std::string limits_of(const std::vector<Operator>& rows) {
  std::vector<std::string> limits;
  for (auto row = rows.begin(); row != rows.end();) {
    const auto next = std::find_if(
        row, rows.end(), [&](const Operator& later) { return later.limits != row->limits; });
    if (!row->limits.empty()) {
      const std::string opsets = next != rows.end() ? fmt::format(" (before opset {})", next->since)
                                 : row != rows.begin() ? fmt::format(" (from opset {})", row->since)
                                                       : "";
      const std::string_view text = row->limits;
      limits.push_back(std::string(text.substr(0, text.find_last_not_of('.') + 1)) + opsets);
    }
    row = next;
  }
  std::string cell = fmt::to_string(fmt::join(limits, "; "));
  if (cell.size() > 1 && std::isdigit(cell[1]) == 0) {  // Not a dtype, such as i8.
    cell[0] = static_cast<char>(std::toupper(cell[0]));
  }
  return cell;
}

std::string generated_text() {
  std::map<std::string, std::vector<Operator>> by_name;
  for (const Operator& row : cuactor::detail::ir::operator_table()) {
    if (row.domain != cuactor::detail::ir::own_domain) {
      by_name[fmt::format("{}{}{}", row.domain, row.domain.empty() ? "" : ".", row.type)].push_back(
          row);
    }
  }
  std::string text = fmt::format(
      "\nThere are {} operators, each up to opset {}.\n\n"
      "| operator | from opset | limits |\n| --- | --- | --- |\n",
      by_name.size(), cuactor::detail::ir::newest_opset);
  for (const auto& [name, rows] : by_name) {
    const Operator& first = rows.front();
    const std::string limits = limits_of(rows);
    text += fmt::format("| `{}` | {} | {}|\n", name,
                        first.domain.empty() ? std::max(first.since, oldest_opset) : first.since,
                        limits.empty() ? "" : limits + " ");
  }
  return text;
}

}  // namespace

int main(int argc, char** argv) {
  const bool writes = argc == 3 && std::string_view(argv[2]) == "--write";
  if (argc != 2 && !writes) {
    std::cerr << "usage: test-operator_page PAGE [--write]\n";
    return 2;
  }
  std::stringstream content;
  content << std::ifstream(argv[1]).rdbuf();
  const std::string page = content.str();
  const std::size_t start = page.find(marker);
  if (start == std::string::npos) {
    std::cerr << argv[1] << " is missing, or has no line " << marker;
    return 1;
  }
  const std::string wanted = page.substr(0, start + marker.size()) + generated_text();
  if (writes) {
    return std::ofstream(argv[1]) << wanted << std::flush ? 0 : 1;
  }
  if (page != wanted) {
    std::cerr << "The page is out of date. Run: " << argv[0] << ' ' << argv[1] << " --write\n";
    return 1;
  }
}

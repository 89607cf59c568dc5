// Sizes each column to its widest cell.

#include "tools/Console/Table.h"

#include "tools/Console/Printable.h"

#include <fmt/core.h>

#include <algorithm>

namespace tilewright {

Table::Table(std::string alignment, Row headings)
    : alignment(std::move(alignment)) {
  add(std::move(headings));
}

void Table::add(Row row) {
  std::ranges::transform(row, row.begin(), printable);
  rows.push_back(std::move(row));
}

void Table::print() const {
  std::vector<std::size_t> widths(alignment.size());
  for (const Row &row : rows)
    for (std::size_t i = 0; i < widths.size(); ++i)
      widths[i] = std::max(widths[i], row.at(i).size());
  for (const Row &row : rows) {
    std::string line;
    for (std::size_t i = 0; i < widths.size(); ++i)
      line += alignment[i] == '>' ? fmt::format("{:>{}}  ", row[i], widths[i])
                                  : fmt::format("{:<{}}  ", row[i], widths[i]);
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

std::string sizeText(std::uint64_t bytes) {
  if (bytes < 1024)
    return fmt::format("{} B", bytes);
  double size = static_cast<double>(bytes) / 1024;
  std::string_view prefixes = "KMGT";
  for (; size >= 1024 && prefixes.size() > 1; prefixes.remove_prefix(1))
    size /= 1024;
  return fmt::format("{:.1f} {}iB", size, prefixes.front());
}

} // namespace tilewright

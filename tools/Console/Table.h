// Prints rows of text as aligned columns.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilewright {

class Table {
public:
  using Row = std::vector<std::string>;

  /// `alignment` has '<' (left) or '>' (right) for each column.
  Table(std::string alignment, Row headings);

  /// Cells may come from a file: control characters in them are escaped.
  void add(Row row);
  void print() const;

private:
  std::string alignment;
  std::vector<Row> rows;
};

/// Such as "512 B" or "97.5 MiB".
std::string sizeText(std::uint64_t bytes);

} // namespace tilewright

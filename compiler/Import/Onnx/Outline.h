// What an ONNX file declares, read without importing it. So its shapes may be
// open, and its operators and types unsupported.

#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace mlir::tw {

struct Outline {
  /// An open one is its name, which may be empty.
  using Extent = std::variant<int64_t, std::string>;

  struct Port {
    std::string name;
    std::string type;
    /// Nothing if not even the rank is declared.
    std::optional<std::vector<Extent>> shape;
  };

  struct Operator {
    std::string name;
    int64_t nodes = 0;
    bool isSupported = false;
  };

  std::string producer;
  /// Versions, by domain.
  std::map<std::string, int64_t> opsets;
  /// How many values the weights and constants have, by type.
  std::map<std::string, double> weights;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// The commonest first, of the nodes that the outputs need. A subgraph or a
  /// function counts once, however often it runs.
  std::vector<Operator> operators;
};

/// Throws an Error if the file is not ONNX.
Outline outlineOnnx(const std::filesystem::path &path);

} // namespace mlir::tw

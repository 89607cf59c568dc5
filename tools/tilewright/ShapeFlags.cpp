// The flags are spelt as the compiler's are. --dim comes after --shape.

#include "tools/tilewright/ShapeFlags.h"

#include "tools/tilewright/PackageFacts.h"

#include <fmt/ranges.h>

#include <charconv>
#include <optional>
#include <set>

namespace tilewright::command {
namespace {

std::optional<Shape> parseShape(std::string_view text) {
  Shape shape;
  if (text == "scalar")
    return shape;
  const char *const end = std::to_address(text.end());
  for (const char *at = std::to_address(text.begin());; ++at) {
    const auto [next, error] = std::from_chars(at, end, shape.emplace_back());
    if (error != std::errc() || shape.back() < 0)
      return std::nullopt;
    if (next == end)
      return shape;
    if (*next != 'x' && *next != ',')
      return std::nullopt;
    at = next;
  }
}

/// A name may hold '=' itself, so the value starts after the last.
std::pair<std::string, Shape> parseFlag(const std::string &text,
                                        bool takesOneSize) {
  const std::size_t split = text.rfind('=');
  std::optional<Shape> shape;
  if (split != std::string::npos && split > 0)
    shape = parseShape(std::string_view(text).substr(split + 1));
  if (!shape || (takesOneSize && shape->size() != 1))
    throw Error(Fault::Usage,
                fmt::format("{}, but was given '{}'",
                            takesOneSize ? "--dim takes NAME=N"
                                         : "--shape takes NAME=1x3x224x224",
                            text));
  return {text.substr(0, split), std::move(*shape)};
}

void applyShape(const format::ProgramT &program, const std::string &flag,
                Shapes &shapes) {
  const auto [name, shape] = parseFlag(flag, /*takesOneSize=*/false);
  const auto port =
      std::ranges::find(program.inputs, name, &format::PortT::name);
  if (port == program.inputs.end())
    throw Error(Fault::Input,
                fmt::format("--shape: the model has no input '{}'; 'tilewright "
                            "inspect' lists its inputs",
                            name));
  shapes[port - program.inputs.begin()] = shape;
}

void applyDim(const format::ProgramT &program, const std::string &flag,
              Shapes &shapes) {
  const auto [name, size] = parseFlag(flag, /*takesOneSize=*/true);
  std::set<std::string> known;
  bool isFound = false;
  for (const OpenDimension &open : listDimensions(program)) {
    known.insert("'" + open.label() + "'");
    if (name != open.label() && name != open.position())
      continue;
    isFound = true;
    // A --shape of the wrong rank is refused later.
    if (open.axis < shapes[open.input].size())
      shapes[open.input][open.axis] = size.front();
  }
  if (!isFound)
    throw Error(
        Fault::Input,
        fmt::format("--dim: the package has no open dimension '{}'; {}", name,
                    known.empty()
                        ? "choose among its programs with --shape"
                        : fmt::format("it has {}", fmt::join(known, ", "))));
}

} // namespace

Shapes applyShapeFlags(const format::ProgramT &program,
                       const ShapeFlags &flags) {
  Shapes shapes = inputShapes(program);
  for (const std::string &flag : flags.shapes)
    applyShape(program, flag, shapes);
  for (const std::string &flag : flags.dims)
    applyDim(program, flag, shapes);
  return shapes;
}

} // namespace tilewright::command

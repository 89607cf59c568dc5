// Matches input shapes with programs, and says what would have matched.

#include "runtime/Package/Programs.h"

#include "runtime/Base/Error.h"
#include "runtime/Package/ElementType.h"

namespace tilewright {
namespace {

std::string describe(const format::ProgramT &program, const Shapes &shapes) {
  std::string text;
  for (std::size_t i = 0; i < shapes.size(); ++i)
    text += (i == 0 ? "'" : ", '") + program.inputs[i]->name + "' " +
            shapeText(shapes[i]);
  return "(" + text + ")";
}

} // namespace

Shapes inputShapes(const format::ProgramT &program) {
  Shapes shapes;
  for (const auto &port : program.inputs)
    shapes.push_back(port->shape);
  return shapes;
}

std::size_t findProgram(Programs programs, const Shapes &shapes) {
  const format::ProgramT &first = *programs.front();
  if (shapes.size() != first.inputs.size())
    throw Error(Fault::Input,
                "expected " + std::to_string(first.inputs.size()) +
                    " inputs, but found " + std::to_string(shapes.size()));
  std::string expected;
  for (std::size_t i = 0; i < programs.size(); ++i) {
    const Shapes taken = inputShapes(*programs[i]);
    if (taken == shapes)
      return i;
    expected += (i == 0 ? "" : " or ") + describe(first, taken);
  }
  throw Error(Fault::Input, "expected the input shapes " + expected +
                                ", but found " + describe(first, shapes) +
                                "; compile the model for these with --dim");
}

const format::ProgramT &programAt(Programs programs, std::size_t index) {
  if (index >= programs.size())
    throw Error(Fault::Usage, "expected a program number below " +
                                  std::to_string(programs.size()) +
                                  ", but found " + std::to_string(index));
  return *programs[index];
}

} // namespace tilewright

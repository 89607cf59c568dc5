// Matches input shapes with programs, and says what would have matched.

#include "runtime/Package/Programs.h"

#include "runtime/Base/Error.h"
#include "runtime/Package/ElementType.h"

#include <algorithm>
#include <cmath>

namespace tilewright {
namespace {

std::string describe(const format::ProgramT &program, const Shapes &shapes) {
  std::string text;
  for (std::size_t i = 0; i < shapes.size(); ++i)
    text += (i == 0 ? "'" : ", '") + program.inputs[i]->name + "' " +
            shapeText(shapes[i]);
  return "(" + text + ")";
}

double distance(const format::ProgramT &program, const Shapes &shapes) {
  const auto logOf = [](std::int64_t size) {
    return std::log(static_cast<double>(std::max<std::int64_t>(size, 1)));
  };
  double sum = 0;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const format::PortT &port = *program.inputs[i];
    if (port.shape.size() != shapes[i].size())
      return HUGE_VAL;
    for (std::size_t axis = 0; axis < port.shape.size(); ++axis)
      sum += std::pow(logOf(shapes[i][axis]) - logOf(port.shape[axis]), 2);
  }
  return sum;
}

/// `open` holds each open program's distance and number.
std::size_t findNearest(Programs programs, const Shapes &shapes,
                        std::vector<std::pair<double, std::size_t>> open) {
  std::ranges::sort(open);
  std::exception_ptr refusal;
  for (const auto &entry : open)
    try {
      const ShapedProgram accepted(*programs[entry.second], shapes);
      return entry.second;
    } catch (const Error &) {
      refusal = refusal ? refusal : std::current_exception();
    }
  std::rethrow_exception(refusal);
}

} // namespace

std::size_t findProgram(Programs programs, const Shapes &shapes) {
  const format::ProgramT &first = *programs.front();
  if (shapes.size() != first.inputs.size())
    throw Error(Fault::Input,
                "expected " + std::to_string(first.inputs.size()) +
                    " inputs, but found " + std::to_string(shapes.size()));
  std::vector<std::pair<double, std::size_t>> open;
  for (std::size_t i = 0; i < programs.size(); ++i)
    if (isOpen(*programs[i]))
      open.emplace_back(distance(*programs[i], shapes), i);
    else if (inputShapes(*programs[i]) == shapes)
      return i;
  if (!open.empty())
    return findNearest(programs, shapes, std::move(open));
  std::string expected;
  for (const auto &program : programs)
    expected += (expected.empty() ? "" : " or ") +
                describe(first, inputShapes(*program));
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

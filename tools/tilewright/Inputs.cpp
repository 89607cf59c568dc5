// Matches the names of the user's arrays with those of a program's inputs,
// before reading any of them.

#include "tools/tilewright/Inputs.h"

#include "runtime/Base/Error.h"
#include "runtime/Package/ElementType.h"
#include "tools/Console/ProgramMain.h"
#include "tools/tilewright/Arrays/Conversion.h"
#include "tools/tilewright/Arrays/Npz.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

namespace tilewright::command {
namespace {

using format::PortT;
using format::ProgramT;

std::string describeInputs(const ProgramT &program) {
  std::string text;
  for (const auto &port : program.inputs)
    text += fmt::format("{}'{}'", text.empty() ? "" : ", ", port->name);
  return text.empty() ? "no input" : text;
}

/// `prefix` starts each message.
void checkNames(const ProgramT &program, const std::vector<std::string> &given,
                const std::string &prefix) {
  for (const std::string &name : given)
    if (std::ranges::none_of(program.inputs, [&](const auto &port) {
          return port->name == name;
        }))
      throw Error(Fault::Input,
                  fmt::format("{}the model has no input '{}'; it takes {}",
                              prefix, name, describeInputs(program)));
  for (const auto &port : program.inputs)
    if (std::ranges::find(given, port->name) == given.end())
      throw Error(
          Fault::Input,
          fmt::format("{}input '{}' is missing; give an array of type {} "
                      "and shape {} with --inputs or --input",
                      prefix, port->name, elementName(port->type),
                      declaredShapeText(program, *port)));
}

/// Splits NAME=FILE. Either may hold an '=', so the longest of the program's
/// names that fits decides.
std::pair<std::string, std::string> splitAssignment(const ProgramT &program,
                                                    const std::string &text) {
  std::size_t split = text.find('=');
  if (split == std::string::npos)
    throw Error(Fault::Usage,
                fmt::format("--input takes NAME=FILE.npy, but found '{}'; the "
                            "model takes {}",
                            text, describeInputs(program)));
  for (const auto &port : program.inputs)
    if (text.starts_with(port->name + "="))
      split = std::max(split, port->name.size());
  return {text.substr(0, split), text.substr(split + 1)};
}

Feed readEach(Programs programs, std::size_t program, const Shapes &shapes,
              const std::function<arrays::Input(const PortT &)> &read) {
  const ShapedProgram shaped(programAt(programs, program), shapes);
  Feed feed{program, shapes};
  for (const auto &port : shaped.program().inputs) {
    arrays::Input input = read(shaped.fix(*port));
    if (!input.note.empty())
      report("note", input.note);
    feed.tensors.push_back(std::move(input.bytes));
  }
  return feed;
}

/// With one fixed program, reading an input gives the more exact complaint.
Shapes
chooseShapes(Programs programs,
             const std::function<std::vector<std::int64_t>(const std::string &)>
                 &shapeOf) {
  if (programs.size() == 1 && !isOpen(*programs.front()))
    return inputShapes(*programs.front());
  Shapes shapes;
  for (const auto &port : programs.front()->inputs)
    shapes.push_back(shapeOf(port->name));
  return shapes;
}

} // namespace

Feed readInputs(Programs programs, const InputOptions &options) {
  const ProgramT &program = *programs.front();
  if (!options.archive.empty()) {
    const arrays::NpzReader archive(options.archive);
    checkNames(program, archive.names(), options.archive + ": ");
    const Shapes shapes = chooseShapes(
        programs, [&](const std::string &name) { return archive.shape(name); });
    return readEach(programs, findProgram(programs, shapes), shapes,
                    [&](const PortT &port) { return archive.read(port); });
  }
  std::map<std::string, std::string> files;
  std::vector<std::string> names;
  for (const std::string &assignment : options.files) {
    const auto [name, file] = splitAssignment(program, assignment);
    if (!files.emplace(name, file).second)
      throw Error(Fault::Usage,
                  fmt::format("input '{}' is given twice; give it once", name));
    names.push_back(name);
  }
  checkNames(program, names, "");
  const Shapes shapes = chooseShapes(programs, [&](const std::string &name) {
    return arrays::readNpyShape(files.at(name));
  });
  return readEach(programs, findProgram(programs, shapes), shapes,
                  [&](const PortT &port) {
                    return arrays::readNpyFile(files.at(port.name), port);
                  });
}

Feed inventInputs(Programs programs, std::size_t program,
                  const Shapes &shapes) {
  std::mt19937 random(0);
  std::uniform_real_distribution<float> uniform(-1, 1);
  return readEach(
      programs, program, shapes, [&](const PortT &port) -> arrays::Input {
        if (!isFloat(port.type))
          return {std::vector<std::byte>(byteSize(port))};
        std::vector<float> values(byteSize(port) / elementBytes(port.type));
        std::ranges::generate(values, [&] { return uniform(random); });
        return {arrays::convert(std::as_bytes(std::span(values)),
                                format::ElementType::F32, port.type)};
      });
}

} // namespace tilewright::command

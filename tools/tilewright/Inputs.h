// Gathers a program's inputs from the files that the user named, or makes some
// up.

#pragma once

#include "runtime/Package/Programs.h"
#include "tools/tilewright/Commands.h"

namespace tilewright::command {

/// The bytes of each port, in the program's order.
using Tensors = std::vector<std::vector<std::byte>>;

/// A program's number, and its inputs.
struct Feed {
  std::size_t program = 0;
  Shapes shapes;
  Tensors tensors;
};

/// Chooses the program by the arrays' shapes. Throws unless the files hold each
/// input once, and nothing else. Prints a note for each that it converts.
Feed readInputs(Programs programs, const InputOptions &options);

/// Seeded floats in [-1, 1]. Other types are zero, which is a valid index.
Feed inventInputs(Programs programs, std::size_t program, const Shapes &shapes);

} // namespace tilewright::command

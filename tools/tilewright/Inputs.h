// Gathers a program's inputs from the files that the user named, or makes some
// up.

#pragma once

#include "runtime/Package/Format_generated.h"
#include "tools/tilewright/Commands.h"

namespace tilewright::command {

/// The bytes of each port, in the program's order.
using Tensors = std::vector<std::vector<std::byte>>;

/// Throws unless the files hold each input once, and nothing else. Prints a
/// note for each that it converts.
Tensors readInputs(const format::ProgramT &program,
                   const InputOptions &options);

/// Seeded floats in [-1, 1]. Other types are zero, which is a valid index.
Tensors inventInputs(const format::ProgramT &program);

} // namespace tilewright::command

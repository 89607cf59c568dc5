// What this machine's processor is, and which instructions it can run.

#pragma once

#include <string>
#include <vector>

namespace tilewright::host {

/// From Features.h, oldest first. None on a processor that has no host code.
std::vector<std::string> instructionSets();
/// Those for dot products of bytes, which belong to no level.
std::vector<std::string> dotProducts();

/// Its maker's name for it, or empty.
std::string processorName();

/// Tells the processor that this thread is waiting in a loop.
void relax();

} // namespace tilewright::host

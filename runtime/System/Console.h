// The standard streams of a program.

#pragma once

namespace tilewright {

/// Makes them carry the same bytes on every system: UTF-8, with lines that end
/// in a line feed.
void prepareConsole();

/// Whether standard error is a terminal that obeys escape sequences.
bool errorsGoToTerminal();

} // namespace tilewright

// Calls between the runtime and host code. That code is the same on every
// system: it has Linux's calling convention, and does not probe its stack.

#pragma once

#ifdef _WIN32
#define TILEWRIGHT_HOST_CALL __attribute__((sysv_abi))
#else
#define TILEWRIGHT_HOST_CALL
#endif

namespace tilewright {

/// Lets what the caller calls next have a frame of several pages. Windows grows
/// a stack only when its pages are touched in order.
void prepareStackForHostCode();

} // namespace tilewright

// Lengths of time, as flags spell them.

#pragma once

#include "runtime/Base/Error.h"

#include <charconv>
#include <chrono>
#include <cmath>

namespace tilewright {

/// Throws a usage Error that names `flag`, and shows `examples`.
inline std::chrono::duration<double> parseDuration(const std::string &text,
                                                   const std::string &flag,
                                                   const char *examples) {
  double amount = 0;
  const std::string_view unit =
      std::from_chars(text.data(), text.data() + text.size(), amount).ptr;
  amount *= unit == "s"   ? 1
            : unit == "m" ? 60
            : unit == "h" ? 3600
            : unit == "d" ? 86400
                          : 0;
  if (!std::isfinite(amount) || amount <= 0)
    throw Error(Fault::Usage, flag + " takes a time such as " + examples +
                                  ", but was given '" + text + "'");
  return std::chrono::duration<double>(amount);
}

} // namespace tilewright

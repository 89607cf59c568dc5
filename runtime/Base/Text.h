// Names as people type them, in any case.

#pragma once

#include <filesystem>
#include <string>

namespace tilewright {

/// Of ASCII letters only, whatever the locale.
inline std::string lowerCase(std::string_view text) {
  std::string result(text);
  for (char &letter : result)
    if (letter >= 'A' && letter <= 'Z')
      letter = static_cast<char>(letter - 'A' + 'a');
  return result;
}

/// `extension` is in lower case, with its dot.
inline bool hasExtension(const std::filesystem::path &path,
                         std::string_view extension) {
  return lowerCase(path.extension().string()) == extension;
}

} // namespace tilewright

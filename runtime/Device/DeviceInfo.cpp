// Spells the names of devices and their kinds the same way everywhere.

#include "runtime/Device/DeviceInfo.h"

#include <sstream>

namespace tilewright {

std::string_view kindName(format::DeviceKind kind) {
  if (kind == format::DeviceKind::Gpu)
    return "gpu";
  return kind == format::DeviceKind::Cpu ? "cpu" : "other";
}

std::string normalizeName(std::string name) {
  for (const std::string_view sign : {"(R)", "(r)", "(TM)", "(tm)", "®", "™"})
    for (auto at = name.find(sign); at != std::string::npos;
         at = name.find(sign))
      name.replace(at, sign.size(), " ");
  std::string result;
  std::istringstream words(name);
  for (std::string word; words >> word;)
    result.append(result.empty() ? "" : " ").append(word);
  return result;
}

} // namespace tilewright

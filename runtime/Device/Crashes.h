// Keeps a driver that has taken one process down from taking the next. While a
// driver does its riskiest work, a marker lies in the user's cache. One that
// outlives its process is the trace of a crash.

#pragma once

#include "runtime/Device/DeviceInfo.h"
#include "runtime/System/Locks.h"

#include <array>
#include <optional>

namespace tilewright {

/// What a crash is blamed on. It is plain data, to pass between processes.
struct Suspect {
  Suspect() = default;
  /// One device under one version of its driver.
  explicit Suspect(const DeviceInfo &device);
  /// All drivers of an API, which its loader starts together.
  explicit Suspect(std::string_view api);

  explicit operator bool() const { return name.front() != 0; }
  bool operator==(const Suspect &) const = default;

  std::array<char, 32> name = {};
  /// An update of the drivers would not change this suspect.
  bool isApi = false;
};

/// While it lives, the end of the process counts as a crash of the suspect.
class CrashWatch {
public:
  explicit CrashWatch(const Suspect &suspect);
  ~CrashWatch();
  CrashWatch(const CrashWatch &) = delete;
  CrashWatch &operator=(const CrashWatch &) = delete;

private:
  std::optional<HeldFile> marker;
  Suspect outer;
};

/// For a process that another one watches, which can tell a crash from being
/// killed. It leaves no markers, and keeps `current` up to date instead.
void reportSuspectsTo(Suspect &current);
bool isSupervised();
/// For such a process, of a crash that its watcher saw in an earlier one.
void recordCrash(const Suspect &suspect);

/// Throws an Error, which says how to try again, if the suspect has crashed. A
/// user who `insists` forgives it, unless it has crashed under this watcher.
void refuseIfCrashed(const Suspect &suspect, bool insists);

} // namespace tilewright

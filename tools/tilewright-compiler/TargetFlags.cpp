// A target is a built-in profile, a profile's file, or else a device.

#include "tools/tilewright-compiler/TargetFlags.h"

#include "compiler/Target/Spirv/Spirv.h"

#include "runtime/Base/Text.h"
#include "runtime/Package/Features.h"
#include "runtime/System/Process.h"
#include "runtime/System/Processor.h"

#include "tools/Console/ProgramMain.h"
#include "tuner/Measure/Worker.h"

#include "llvm/ADT/StringExtras.h"

#include <fmt/format.h>

namespace tilewright {

using namespace mlir::tw;

namespace {

constexpr std::array families = std::to_array<std::pair<const char *, Family>>(
    {{"cpu", Family::Cpu},
     {"gpu", Family::Gpu},
     {"gpu-direct", Family::GpuDirect},
     {"gpu-local", Family::GpuLocal},
     {"gpu-matrix", Family::GpuMatrix}});

Profile resolveTarget(const std::string &target) {
  if (std::optional<Profile> profile = builtInProfile(target))
    return *profile;
  if (std::error_code unreadable;
      hasExtension(target, ".json") ||
      std::filesystem::is_regular_file(target, unreadable))
    return readProfile(target);
  try {
    return profileOf(tuner::Worker(target).device());
  } catch (const Error &error) {
    throw Error(error.fault(),
                fmt::format("{}, or name a profile: {}", error.what(),
                            llvm::join(builtInProfileNames(), ", ")));
  }
}

/// A machine with a broken driver can still compile, unless the user named it.
std::vector<Profile> defaultTargets() {
  std::vector<Profile> profiles;
  bool isNamed = !environmentVariable("TILEWRIGHT_DEVICE").empty();
  try {
    profiles.push_back(profileOf(
        tuner::Worker("", {.formats = {format::CodeFormat::OpenCLC,
                                       format::CodeFormat::VulkanSpirv}})
            .device()));
  } catch (const Error &error) {
    if (isNamed)
      throw;
    report("warning", error.what());
    profiles.push_back(resolveTarget(std::string(hostName)));
  }
  if (profiles.front().isHost() && !isNamed)
    report(
        "note",
        "no device was found, so the package is for this host and generic-gpu");
  // The host will run it, but whoever names the driver finds its own code too.
  else if (profiles.front().kind != format::DeviceKind::Gpu && !isNamed)
    profiles.push_back(resolveTarget(std::string(hostName)));
  profiles.push_back(resolveTarget("generic-gpu"));
  return profiles;
}

/// The portable hosts come unless some host is named, or nobody could run them.
/// Naming this machine's own is for code that stays here, unless --emit asks
/// too.
std::vector<Profile> chooseProfiles(const CompileOptions &options) {
  bool emitsHost = llvm::is_contained(options.formats, hostName);
  bool emitsOthers = llvm::any_of(options.formats, [](const std::string &name) {
    return name != hostName;
  });
  std::vector<Profile> profiles;
  if (options.targets.empty() && (emitsOthers || !emitsHost))
    profiles = defaultTargets();
  for (const std::string &target : options.targets)
    profiles.push_back(resolveTarget(target));
  bool namesHost = llvm::any_of(profiles, [&](const Profile &profile) {
    return profile.isHost() && !options.targets.empty() &&
           !(profile.device && emitsHost);
  });
  if (options.safety.dropsHost && (namesHost || emitsHost))
    throw Error(Fault::Usage, "--no-host leaves out the host code that other "
                              "flags ask for; drop one of them");
  if (options.safety.dropsHost)
    llvm::erase_if(profiles, std::mem_fn(&Profile::isHost));
  else if (!namesHost && (emitsHost || !options.dropsWeights))
    llvm::append_range(profiles, portableHosts());
  return profiles;
}

std::vector<TargetRequest> requestsFor(const Profile &profile,
                                       std::vector<std::string> formats) {
  // The host has one format, and asking for that says nothing of other targets.
  llvm::erase(formats, hostName);
  if (formats.empty() || profile.isHost())
    return usualRequests(profile);
  std::vector<TargetRequest> requests;
  for (format::CodeFormat code : format::EnumValuesCodeFormat())
    if (llvm::is_contained(formats, formatName(code)) && profile.accepts(code))
      requests.push_back({profile.emitting(code)});
  return requests;
}

void reportBorrowings(const Profile &profile, size_t kernels,
                      const Borrowings &borrowings) {
  constexpr std::array lenders{"under another driver",
                               "on another device of the family",
                               "for similar shapes"};
  for (auto [lender, count] : borrowings)
    report("note", fmt::format("for {} in {}, {} of {} kernels borrow "
                               "schedules that were tuned {}",
                               profile.name, formatName(profile.format), count,
                               kernels, lenders.at(size_t(lender))));
}

} // namespace

std::vector<Profile> portableHosts() {
  if (llvm::is_contained(tilewright::host::instructionSets(),
                         tilewright::feature::hostArm))
    return {resolveTarget("host-aarch64-dots"), resolveTarget("host-aarch64")};

  return {resolveTarget("host-avx512-dots"), resolveTarget("host-avx512"),
          resolveTarget("host-avx2-dots"), resolveTarget("host-avx2"),
          resolveTarget("host-x86-64")};
}

std::vector<std::string> formatNames() {
  std::vector<std::string> names;
  for (format::CodeFormat code : format::EnumValuesCodeFormat())
    names.emplace_back(formatName(code));
  return names;
}

std::vector<std::string> familyNames() {
  auto names = llvm::make_first_range(families);
  return {names.begin(), names.end()};
}

Profile withFamily(const Profile &profile, const std::string &family) {
  for (const auto &[name, known] : families) {
    if (name != family)
      continue;
    if (known == Family::Cpu && !profile.isCpu())
      throw Error(Fault::Usage,
                  fmt::format("--family cpu needs a CPU under OpenCL, which {} "
                              "is not; try gpu-direct",
                              profile.name));
    if (known != Family::Cpu && profile.isHost())
      throw Error(Fault::Usage,
                  "the host runs only --family cpu; leave the flag "
                  "out or choose another device");
    return profile.keepingTo(known);
  }
  return profile;
}

std::vector<TargetRequest> usualRequests(const Profile &profile) {
  std::vector<TargetRequest> requests;
  for (format::CodeFormat code : profile.usualFormats())
    requests.push_back({profile.emitting(code), !requests.empty()});
  return requests;
}

std::vector<TargetRequest> readTargetFlags(const CompileOptions &options) {
  std::vector<TargetRequest> all;
  for (const Profile &profile : chooseProfiles(options)) {
    std::vector<TargetRequest> requests = requestsFor(profile, options.formats);
    if (requests.empty() && !options.targets.empty())
      throw Error(
          Fault::Usage,
          fmt::format(
              "{} does not take {}; leave out --emit, or choose another target",
              profile.name, llvm::join(options.formats, " or ")));
    for (TargetRequest &request : requests) {
      // The host, and the portable set that comes unasked, keep their own.
      if (!profile.isHost() && (!options.targets.empty() || profile.device ||
                                options.family != "cpu"))
        request.profile = withFamily(request.profile, options.family);
      request.isOptional |= profile.isHost() &&
                            profile.name.ends_with("-dots") &&
                            !llvm::is_contained(options.targets, profile.name);
      all.push_back(request);
    }
  }
  for (const std::string &name : options.formats)
    if (llvm::none_of(all, [&](const TargetRequest &request) {
          return formatName(request.profile.format) == name;
        }))
      throw Error(
          Fault::Usage,
          fmt::format(
              "no target takes {}; add one, such as --target generic-gpu",
              name));
  return all;
}

void addTargets(Workspace &workspace, format::PackageT &table,
                const std::string &model,
                const std::vector<TargetRequest> &requests,
                DatabaseReader &database, size_t variants) {
  for (const auto &[profile, isOptional] : requests) {
    // Its code would be that of the same level without dot products.
    if (isOptional && profile.isHost() &&
        llvm::none_of(table.kernels,
                      [](const auto &kernel) { return hasDots(*kernel); }))
      continue;
    if (profile.keepsToFamily && profile.family == Family::GpuMatrix &&
        profile.matrixShapes().empty())
      report("note",
             fmt::format("{} has no matrix unit that this build can use in {}",
                         profile.name, formatName(profile.format)));
    try {
      reportBorrowings(
          profile, table.kernels.size(),
          addTarget(workspace, table, profile, database, variants));
    } catch (const Unsupported &error) {
      std::string problem = fmt::format("{}: {}", model, error.what());
      if (!isOptional)
        throw Error(error.fault(), problem + "; use --emit opencl-c");
      report("note", fmt::format("{}, so the package has no such code for {}",
                                 problem, profile.name));
    }
  }
}

} // namespace tilewright

// Reads profiles from JSON: the built-in ones, saved ones, and what a device
// says of itself. The last two start from a built-in profile.

#include "compiler/Target/Profile.h"

#include "dialects/Tilewright.h"
#include "runtime/Base/Error.h"
#include "runtime/Package/Features.h"
#include "runtime/System/Files.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/JSON.h"

#include <fmt/format.h>

#include <bit>
#include <map>

namespace mlir::tw {
namespace {

namespace json = llvm::json;
using tilewright::Error;
using tilewright::Fault;
using tilewright::format::DeviceKind;

constexpr std::array builtInTexts{
#include "compiler/Target/Profiles.inc"
};

struct NumberField {
  StringLiteral key;
  int64_t Profile::*member;
  int64_t least = 1;
};

constexpr std::array numberFields = std::to_array<NumberField>({
    {"compute_units", &Profile::computeUnits},
    {"vector_width", &Profile::vectorWidth},
    {"registers", &Profile::registers, 4},
    {"max_group_size", &Profile::maxGroupSize},
    {"subgroup_size", &Profile::subgroupSize},
    {"local_memory_bytes", &Profile::localMemoryBytes, 0},
    {"max_binding_bytes", &Profile::maxBindingBytes, 256},
    {"near_cache_bytes", &Profile::nearCacheBytes},
    {"far_cache_bytes", &Profile::farCacheBytes},
    {"unit_lanes", &Profile::unitLanes},
    {"unit_items", &Profile::unitItems},
    {"unit_registers", &Profile::unitRegisters},
    {"unit_local_memory_bytes", &Profile::unitLocalMemoryBytes},
});

constexpr std::array quirkNames =
    std::to_array<std::pair<StringLiteral, Quirk>>({
        {"emulated-local-memory", Quirk::EmulatedLocalMemory},
        {"emulated-lanes", Quirk::EmulatedLanes},
        {"emulated-matrix-units", Quirk::EmulatedMatrixUnits},
        {"counts-execution-units", Quirk::CountsExecutionUnits},
    });

/// Takes the fields of one object, and complains of any that is left.
class Fields {
public:
  Fields(StringRef text, std::string source) : source(std::move(source)) {
    text.consume_front("\xef\xbb\xbf");
    llvm::Expected<json::Value> parsed = json::parse(text);
    if (!parsed)
      fail("is not valid JSON: " + toString(parsed.takeError()));
    if (!parsed->getAsObject())
      fail("holds no JSON object");
    left = std::move(*parsed->getAsObject());
  }

  [[noreturn]] void fail(const std::string &complaint) const {
    throw Error(Fault::Input,
                fmt::format("{}: the profile {}; see docs/targets.md", source,
                            complaint));
  }

  template <typename Type>
  std::optional<Type> take(StringRef key, const char *expected) {
    const json::Value *value = left.get(key);
    if (!value)
      return std::nullopt;
    Type result{};
    json::Path::Root root;
    if (!fromJSON(*value, result, root))
      fail(fmt::format("needs {} for '{}'", expected, key.str()));
    left.erase(key);
    return result;
  }

  std::string text(StringRef key) {
    return take<std::string>(key, "a string").value_or("");
  }

  std::optional<std::vector<std::string>> list(StringRef key) {
    return take<std::vector<std::string>>(key, "a list of strings");
  }

  std::optional<int64_t> number(StringRef key, int64_t least) {
    std::optional<int64_t> value = take<int64_t>(key, "a whole number");
    if (value && (*value < least || *value > int64_t(1) << 48))
      fail(fmt::format("needs a number from {} to 2^48 for '{}', but has {}",
                       least, key.str(), *value));
    return value;
  }

  void finish() {
    for (StringRef note : {"sources", "max_allocation_bytes", "cache_bytes"})
      left.erase(note);
    if (!left.empty())
      fail(
          fmt::format("has the unknown field '{}'", left.begin()->first.str()));
  }

private:
  std::string source;
  json::Object left;
};

DeviceKind takeKind(Fields &fields) {
  std::string name = fields.text("kind");
  for (DeviceKind kind : {DeviceKind::Gpu, DeviceKind::Cpu, DeviceKind::Other})
    if (name.empty() || name == tilewright::kindName(kind))
      return kind;
  fields.fail("needs gpu, cpu or other for 'kind'");
}

/// Overrides `profile` with the remaining fields.
Profile finish(Fields &fields, Profile profile) {
  for (const NumberField &field : numberFields)
    profile.*field.member =
        fields.number(field.key, field.least).value_or(profile.*field.member);
  if (!isLegalVectorWidth(profile.vectorWidth) ||
      !llvm::isPowerOf2_64(profile.subgroupSize) || profile.registers > 256)
    fields.fail("needs powers of two for 'vector_width', up to 16, and "
                "'subgroup_size'; and at most 256 'registers'");
  if (auto features = fields.list("features"))
    profile.features = {features->begin(), features->end()};
  if (auto quirks = fields.list("quirks")) {
    profile.quirks.clear();
    for (const std::string &name : *quirks) {
      const auto *known = llvm::find_if(
          quirkNames, [&](const auto &quirk) { return quirk.first == name; });
      if (known == quirkNames.end())
        fields.fail(fmt::format("has the unknown quirk '{}'", name));
      profile.quirks.insert(known->second);
    }
  }
  fields.finish();
  return profile.emitting(profile.format);
}

const std::map<std::string, Profile> &builtIns() {
  static const std::map<std::string, Profile> all = [] {
    std::map<std::string, Profile> profiles;
    for (const char *text : builtInTexts) {
      Fields fields(text, "a built-in profile");
      Profile profile{.name = fields.text("name"),
                      .kind = takeKind(fields),
                      .vendorFamily = fields.text("family")};
      if (profile.name == "lavapipe")
        profile.format = Profile::FormatId::VulkanSpirv;
      if (profile.name.starts_with("host-"))
        profile.format = Profile::FormatId::Host;
      profiles[profile.name] = finish(fields, profile);
    }
    return profiles;
  }();
  return all;
}

Profile baseOf(DeviceKind kind, const std::string &family, bool isVulkan) {
  const char *generic = kind != DeviceKind::Cpu ? "generic-gpu"
                        : isVulkan              ? "lavapipe"
                                                : "generic-cpu";
  Profile profile =
      builtIns().at(builtIns().contains(family) ? family : generic);
  profile.kind = kind;
  return profile;
}

/// What `devices --save-profile` wrote, which has zeros for what is unknown.
tilewright::DeviceInfo takeDevice(Fields &fields, tilewright::DeviceInfo info) {
  auto number = [&](StringRef key, int64_t otherwise) {
    return fields.number(key, 0).value_or(otherwise);
  };
  Profile base = baseOf(info.kind, info.family, info.identity.api == "vulkan");
  info.identity.vendor = fields.text("vendor");
  info.identity.hardware_id = fields.text("hardware_id");
  info.identity.driver = fields.text("driver");
  info.identity.compute_units = number("compute_units", 0);
  info.vectorWidth = number("vector_width", base.vectorWidth);
  info.subgroupSize = number("subgroup_size", 0);
  info.maxGroupSize = number("max_group_size", base.maxGroupSize);
  info.localMemoryBytes = base.localMemoryBytes;
  info.maxAllocationBytes = base.maxBindingBytes;
  return info;
}

} // namespace

SmallVector<std::string> builtInProfileNames() {
  return llvm::to_vector(llvm::make_first_range(builtIns()));
}

std::optional<Profile> builtInProfile(StringRef name) {
  auto found = builtIns().find(name.str());
  return found == builtIns().end() ? std::nullopt
                                   : std::optional(found->second);
}

Profile profileOf(const tilewright::DeviceInfo &device) {
  constexpr uint32_t executionUnitsInCore = 16;
  bool isVulkan = device.identity.api == "vulkan";
  Profile profile = baseOf(device.kind, device.family, isVulkan);
  profile.name = device.identity.name;
  profile.device = device.identity;
  profile.address = device.address;
  if (uint32_t units = device.identity.compute_units; units != 0)
    profile.computeUnits = profile.has(Quirk::CountsExecutionUnits)
                               ? llvm::divideCeil(units, executionUnitsInCore)
                               : units;
  if (std::has_single_bit(device.subgroupSize))
    profile.subgroupSize = device.subgroupSize;
  profile.maxGroupSize = std::clamp(device.maxGroupSize, 1U, 256U);
  profile.localMemoryBytes = int64_t(device.localMemoryBytes);
  profile.maxBindingBytes =
      int64_t(std::min(device.maxBindingBytes, device.maxAllocationBytes));
  profile.features = {device.features.begin(), device.features.end()};
  if (profile.isCpu()) {
    // OpenCL reports neither registers nor inner caches. AVX-512 has 32
    // registers, as has the 4-wide NEON; AVX2 has 16.
    profile.vectorWidth =
        std::bit_floor(std::clamp(device.vectorWidth, 4U, 16U));
    profile.registers = profile.vectorWidth == 8 ? 16 : 32;
    if (profile.vectorWidth == 16)
      profile.farCacheBytes = 1 << 20;
  }
  if (device.isHost()) {
    if (!profile.has(tilewright::feature::hostArm) && profile.vectorWidth == 4)
      profile.registers = 16;
    return profile.emitting(Profile::FormatId::Host);
  }
  return profile.emitting(isVulkan ? Profile::FormatId::VulkanSpirv
                                   : Profile::FormatId::OpenCLC);
}

Profile readProfile(const std::filesystem::path &path) {
  tilewright::MappedFile file(path);
  Fields fields(StringRef(reinterpret_cast<const char *>(file.bytes().data()),
                          file.bytes().size()),
                path.string());
  tilewright::DeviceInfo info;
  info.identity.api = fields.text("api");
  info.identity.name = tilewright::normalizeName(fields.text("name"));
  if (info.identity.name.empty())
    info.identity.name = path.stem().string();
  info.kind = takeKind(fields);
  info.family = fields.text("family");
  if (!info.family.empty() && !builtIns().contains(info.family))
    fields.fail(fmt::format("has the unknown family '{}'", info.family));
  if (info.identity.api == "opencl" || info.identity.api == "vulkan" ||
      info.isHost())
    return finish(fields, profileOf(takeDevice(fields, info)));
  if (!info.identity.api.empty())
    fields.fail("needs opencl, vulkan or host for 'api'");
  Profile profile = baseOf(info.kind, info.family, /*isVulkan=*/false);
  profile.name = info.identity.name;
  return finish(fields, profile);
}

} // namespace mlir::tw

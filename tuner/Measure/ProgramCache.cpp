// The variants of a kernel have the same entry points, so macros rename them.

#include "tuner/Measure/ProgramCache.h"

#include "runtime/Base/Error.h"
#include "runtime/Package/Variant.h"

#include <array>
#include <set>

namespace tilewright::tuner {
namespace {

format::VariantT withSuffix(format::VariantT variant,
                            const std::string &suffix) {
  std::string before;
  std::string after;
  std::set<std::string> renamed;
  for (const auto &launch : variant.launches) {
    if (renamed.insert(launch->entry).second) {
      before +=
          "#define " + launch->entry + " " + launch->entry + suffix + "\n";
      after += "\n#undef " + launch->entry + "\n";
    }
    launch->entry += suffix;
  }
  variant.code.insert(variant.code.begin(), before.begin(), before.end());
  variant.code.insert(variant.code.end(), after.begin(), after.end());
  return variant;
}

} // namespace

bool ProgramCache::buildTogether(
    std::span<const std::unique_ptr<format::VariantT>> variants) {
  std::vector<format::VariantT> renamed(variants.size());
  std::vector<const format::VariantT *> parts(variants.size());
  // The first keeps its names, as SPIR-V comes alone and takes no macros.
  for (std::size_t i = 0; i < variants.size(); ++i)
    parts[i] = &(renamed[i] = i == 0 ? *variants[i]
                                     : withSuffix(*variants[i],
                                                  "_try" + std::to_string(i)));
  std::shared_ptr<const Module> module;
  try {
    module = device->build(parts);
  } catch (const Error &) {
    return false;
  }
  const std::scoped_lock lock(adding);
  for (std::size_t i = 0; i < variants.size(); ++i)
    entries.get(variantChecksum(*variants[i]), [&] {
      return std::make_shared<Entry>(Entry{renamed[i], module});
    });
  return true;
}

BuiltVariant ProgramCache::get(const format::VariantT &variant) {
  const auto entry = entries.get(variantChecksum(variant), [&] {
    return std::make_shared<Entry>(
        Entry{variant, device->build(std::array{&variant})});
  });
  return {entry->variant, entry->module};
}

} // namespace tilewright::tuner

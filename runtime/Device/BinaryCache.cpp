// An entry is a file named after the device and the code. It holds a checksum,
// then the driver's binary.

#include "runtime/Device/BinaryCache.h"

#include "runtime/Base/CacheFolder.h"
#include "runtime/Base/Checksum.h"
#include "runtime/Base/Error.h"
#include "runtime/Base/InputFiles.h"
#include "runtime/Base/UserFolders.h"
#include "runtime/Package/Variant.h"
#include "runtime/System/Files.h"

#include <cstring>

namespace fs = std::filesystem;

namespace tilewright {
namespace {

constexpr const char *entryExtension = ".bin";

std::string entryName(const format::DeviceIdentityT &device,
                      Variants variants) {
  Digest digest = digestOf(device);
  for (const format::VariantT *variant : variants)
    digest.add(variantCode(*variant));
  return std::to_string(digest.value()) + entryExtension;
}

/// Null if the entry is missing or damaged, or the driver rejects it.
std::unique_ptr<Module> load(const Device &device, Variants variants,
                             const fs::path &entry) {
  try {
    const MappedFile file(entry);
    std::uint64_t expected = 0;
    if (file.bytes().size() <= sizeof expected)
      return nullptr;
    std::memcpy(&expected, file.bytes().data(), sizeof expected);
    const auto binary = file.bytes().subspan(sizeof expected);
    if (checksum(binary) != expected)
      return nullptr;
    std::error_code ignored;
    fs::last_write_time(entry, fs::file_time_type::clock::now(), ignored);
    return device.rebuild(variants, binary);
  } catch (const Error &) {
    return nullptr;
  }
}

} // namespace

BinaryCache BinaryCache::forDevice(const Device &device) {
  const fs::path root = cacheFolder();
  return BinaryCache(root.empty() || !device.benefitsFromBinaries()
                         ? fs::path()
                         : root / "binaries");
}

std::unique_ptr<Module>
BinaryCache::build(const Device &device, Variants variants, bool trusts) const {
  if (folder.empty())
    return device.build(variants);
  const fs::path entry = folder / entryName(device.info().identity, variants);
  if (std::unique_ptr<Module> cached =
          trusts ? load(device, variants, entry) : nullptr)
    return cached;
  std::unique_ptr<Module> module = device.build(variants);
  try {
    store(entry, *module);
  } catch (const std::runtime_error &) {
    // An unwritable cache costs only time.
    return module;
  }
  return module;
}

void BinaryCache::store(const fs::path &entry, const Module &module) const {
  fs::create_directories(folder);
  releaseInputFile(entry);
  AtomicFile file(entry);
  const std::vector<std::byte> binary = module.binary();
  if (binary.empty())
    return;
  const std::uint64_t sum = checksum(binary);
  file.write(std::as_bytes(std::span(&sum, 1)));
  file.write(binary);
  file.commit();
  trimFolder(folder, entryExtension, capacityBytes);
}

} // namespace tilewright

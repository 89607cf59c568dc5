// Puts host images into memory that can be run, with their imports filled in.

#include "runtime/Base/Arithmetic.h"
#include "runtime/Base/Error.h"
#include "runtime/Host/HostDevice.h"
#include "runtime/Host/Imports.h"
#include "runtime/Package/FlatBuffer.h"
#include "runtime/System/ExecutableMemory.h"

#include <list>
#include <map>

namespace tilewright::host {
namespace {

void require(bool condition) {
  if (!condition)
    throw Error(Fault::Device, "its host code is malformed");
}

void fillImports(format::HostImageT &image) {
  for (const auto &import : image.imports) {
    const std::uint64_t address = findImport(import->name);
    if (address == 0)
      throw Error(Fault::Device, "its host code calls " + import->name +
                                     ", which needs a newer runtime");
    require(fitsWithin(import->offset, sizeof address, image.bytes.size()));
    std::memcpy(&image.bytes[import->offset], &address, sizeof address);
  }
}

class HostModule final : public Module {
public:
  void add(const format::VariantT &variant) {
    auto image =
        decodeTable<format::HostImageT>(std::as_bytes(std::span(variant.code)));
    require(image.has_value());
    fillImports(*image);
    std::byte *start =
        memory.emplace_back(std::as_bytes(std::span(image->bytes))).data();
    for (const auto &entry : image->entries) {
      require(entry->offset < image->bytes.size());
      entries[entry->name] =
          reinterpret_cast<HostDispatch::Entry>(start + entry->offset);
    }
  }

  void checkLaunch(const format::LaunchT &launch) const override {
    if (!entries.contains(launch.entry))
      throw Error(Fault::Device, "there is no entry point " + launch.entry);
    require(launch.groups[1] == 1 && launch.groups[2] == 1);
  }

  std::unique_ptr<Dispatch>
  bind(const format::LaunchT &launch, std::span<const Argument> arrays,
       std::uint32_t groups, std::unique_ptr<Dispatch> spare) const override {
    auto dispatch = reuseOrMake<HostDispatch>(std::move(spare));
    if (dispatch->entry == nullptr)
      dispatch->entry = entries.at(launch.entry);
    dispatch->arrays.resize(launch.arguments.size());
    for (std::size_t i = 0; i < launch.arguments.size(); ++i)
      dispatch->arrays[i] = addressOf(arrays[launch.arguments[i]].location);
    dispatch->tasks = groups;
    return dispatch;
  }

  std::vector<std::byte> binary() const override { return {}; }

private:
  std::list<ExecutableMemory> memory;
  std::map<std::string, HostDispatch::Entry> entries;
};

} // namespace

std::unique_ptr<Module> loadModule(Variants variants) {
  auto module = std::make_unique<HostModule>();
  for (const format::VariantT *variant : variants)
    module->add(*variant);
  return module;
}

} // namespace tilewright::host

// Computes a variant's checksum. Stored variants carry it, so a field that is
// added to the schema may count only when it is not at its default.

#include "runtime/Package/Variant.h"

#include "runtime/Base/Checksum.h"

namespace tilewright {

std::uint64_t variantChecksum(const format::VariantT &variant) {
  Digest digest;
  digest.add(static_cast<int>(variant.format), variantCode(variant));
  digest.add(variant.launches.size());
  for (const auto &launch : variant.launches) {
    digest.add(launch->entry, launch->arguments, launch->groups,
               launch->group_size);
    if (launch->local_bytes != 0 || launch->window_bytes != 0 ||
        launch->subgroup_size != 0)
      digest.add(launch->local_bytes, launch->window_bytes,
                 launch->subgroup_size);
    if (launch->code_bytes != 0 || launch->takes_offset)
      digest.add(launch->code_start, launch->code_bytes, launch->takes_offset);
    if (launch->groups_extent != -1 || launch->folds_groups)
      digest.add(launch->groups_extent, launch->folds_groups);
    if (launch->trips_extent != -1)
      digest.add(launch->trips_extent);
  }
  digest.add(variant.packings.size());
  for (const auto &packing : variant.packings)
    digest.add(packing->operand, packing->origin, packing->extents,
               packing->strides, packing->taps, packing->mix);
  digest.add(variant.scratch.size());
  for (const auto &array : variant.scratch) {
    digest.add(static_cast<int>(array->type), array->elements,
               static_cast<int>(array->role));
    if (array->extent != -1)
      digest.add(array->extent);
  }
  digest.add(variant.schedule, variant.generator, variant.convention,
             variant.features);
  for (const format::Extent &extent : variant.extents)
    digest.add(static_cast<int>(extent.op()), extent.left(), extent.right());
  return digest.value();
}

std::string_view variantCode(const format::VariantT &variant) {
  return {reinterpret_cast<const char *>(variant.code.data()),
          variant.code.size()};
}

std::string_view launchCode(const format::VariantT &variant,
                            const format::LaunchT &launch) {
  return launch.code_bytes == 0 ? variantCode(variant)
                                : variantCode(variant).substr(
                                      launch.code_start, launch.code_bytes);
}

std::map<std::string, std::string_view>
codeFiles(const format::VariantT &variant) {
  const std::string extension = fileExtension(variant.format);
  std::map<std::string, std::string_view> files{
      {extension, variantCode(variant)}};
  for (std::size_t i = 0; i < variant.launches.size(); ++i)
    if (variant.launches[i]->code_bytes != 0)
      files[(i == 0 ? "" : "." + std::to_string(i)) + extension] =
          launchCode(variant, *variant.launches[i]);
  return files;
}

std::string_view formatName(format::CodeFormat format) {
  switch (format) {
  case format::CodeFormat::OpenCLC:
    return "opencl-c";
  case format::CodeFormat::OpenCLSpirv:
    return "opencl-spirv";
  case format::CodeFormat::VulkanSpirv:
    return "vulkan-spirv";
  case format::CodeFormat::Host:
    return "host";
  }
  return "unknown";
}

const char *fileExtension(format::CodeFormat format) {
  if (format == format::CodeFormat::Host)
    return ".bin";
  return format == format::CodeFormat::OpenCLC ? ".cl" : ".spv";
}

const format::PackingT *findPacking(const format::VariantT &variant,
                                    std::size_t operand) {
  for (const auto &packing : variant.packings)
    if (packing->operand == operand)
      return packing.get();
  return nullptr;
}

} // namespace tilewright

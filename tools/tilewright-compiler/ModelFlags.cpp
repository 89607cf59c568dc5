// Parses the NAME=VALUE flags that describe a model's inputs.

#include "tools/tilewright-compiler/ModelFlags.h"

#include "runtime/Base/Files.h"
#include "runtime/Base/InputFiles.h"
#include "runtime/Package/Package.h"
#include "tools/Console/Outputs.h"
#include "tools/Console/ProgramMain.h"
#include "tools/tilewright/Arrays/Npy.h"

#include "llvm/ADT/StringExtras.h"

#include <fmt/format.h>

namespace tilewright {
namespace {

using llvm::StringRef;
using mlir::tw::ImportOptions;

constexpr size_t maxPrograms = 64;

[[noreturn]] void misused(StringRef flag, StringRef form, StringRef found) {
  throw Error(Fault::Usage, fmt::format("{} takes {}, but was given '{}'",
                                        flag.str(), form.str(), found.str()));
}

/// A name may hold '=' itself, so the value starts after the last.
template <typename Map, typename Parse>
void readAll(const std::vector<std::string> &texts, StringRef flag,
             StringRef form, Map &map, Parse parse) {
  for (StringRef text : texts) {
    auto [name, spelt] = text.rsplit('=');
    auto value = parse(spelt);
    if (name.empty() || !text.contains('=') || !value)
      misused(flag, form, text);
    if (!map.emplace(name, *value).second)
      misused(flag, "each name once", name);
  }
}

std::optional<int64_t> parseExtent(StringRef text) {
  int64_t extent = 0;
  if (text.getAsInteger(10, extent) || extent < 0)
    return std::nullopt;
  return extent;
}

std::optional<llvm::SmallVector<int64_t>> parseShape(StringRef text) {
  llvm::SmallVector<int64_t> shape;
  if (text == "scalar")
    return shape;
  for (StringRef part : llvm::split(text, text.contains(',') ? ',' : 'x')) {
    std::optional<int64_t> extent = parseExtent(part);
    if (!extent)
      return std::nullopt;
    shape.push_back(*extent);
  }
  return shape;
}

/// Extents between commas, none of them twice.
std::optional<std::vector<int64_t>> parseExtents(StringRef text) {
  std::vector<int64_t> extents;
  for (StringRef part : llvm::split(text, ',')) {
    std::optional<int64_t> extent = parseExtent(part);
    if (!extent || llvm::is_contained(extents, *extent))
      return std::nullopt;
    extents.push_back(*extent);
  }
  return extents;
}

/// Each of `programs` with each extent of one more dimension.
std::vector<ImportOptions> combine(const std::vector<ImportOptions> &programs,
                                   const std::string &dim,
                                   const std::vector<int64_t> &extents) {
  if (programs.size() * extents.size() > maxPrograms)
    throw Error(Fault::Usage,
                fmt::format("--dim asks for more than the limit of {} programs "
                            "in one package; give fewer extents",
                            maxPrograms));
  std::vector<ImportOptions> combined;
  for (const ImportOptions &program : programs)
    for (int64_t extent : extents)
      combined.emplace_back(program).dims[dim] = extent;
  return combined;
}

mlir::tw::Array readConstant(const std::string &name, const std::string &file,
                             format::ElementType type) {
  format::PortT port;
  port.name = name;
  port.type = type;
  port.shape = arrays::readNpyShape(file);
  arrays::Input input = arrays::readNpyFile(file, port);
  if (!input.note.empty())
    report("note", input.note);
  return {llvm::to_vector(port.shape), std::move(input.bytes)};
}

} // namespace

std::vector<ImportOptions> readModelFlags(const ModelFlags &flags) {
  ImportOptions options{.stops = flags.stops,
                        .storesHalves = flags.precision == "f16"};
  readAll(flags.shapes, "--shape", "NAME=1x3x224x224", options.shapes,
          parseShape);
  std::map<std::string, std::string> files;
  readAll(flags.constants, "--const", "NAME=FILE.npy", files,
          [](StringRef file) {
            return file.empty() ? std::nullopt : std::optional(file.str());
          });
  for (const auto &entry : files)
    options.constants[entry.first] = [entry](format::ElementType type) {
      return readConstant(entry.first, entry.second, type);
    };

  std::map<std::string, std::vector<int64_t>> dims;
  readAll(flags.dims, "--dim",
          "NAME=N, or several distinct extents as NAME=1,8", dims,
          parseExtents);
  std::vector<ImportOptions> programs{options};
  for (const auto &[name, extents] : dims)
    programs = combine(programs, name, extents);
  return programs;
}

void checkPackageOutput(const std::string &output, const ModelFlags &flags,
                        const std::filesystem::path &database) {
  std::error_code missing;
  if (std::filesystem::equivalent(output, flags.path, missing) &&
      !Package::looksLikePackage(MappedFile(output).bytes()))
    throw Error(Fault::Usage,
                output + ": the package would replace the model; give -o "
                         "another name");
  // Only a package can be here, and tuning may update that in place.
  releaseInputFile(flags.path);
  checkOutput(output, {database});
}

} // namespace tilewright

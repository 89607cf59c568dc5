// Parses the NAME=VALUE flags that describe a model's inputs.

#include "tools/tilewright-compiler/ModelFlags.h"

#include "runtime/Base/InputFiles.h"
#include "runtime/Package/Package.h"
#include "runtime/System/Files.h"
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

std::optional<std::pair<int64_t, int64_t>> parseBounds(StringRef text) {
  auto [first, second] = text.split("..");
  std::optional<int64_t> lowest = parseExtent(first);
  std::optional<int64_t> highest = parseExtent(second);
  if (!lowest || !highest || *lowest > *highest ||
      *highest > mlir::tw::maxTensorElements)
    return std::nullopt;
  return std::pair(*lowest, *highest);
}

/// Gives each of `programs` each extent that `flag` lists for each dimension,
/// in its `field`.
void multiply(std::vector<ImportOptions> &programs,
              const std::vector<std::string> &texts, StringRef flag,
              StringRef form,
              std::map<std::string, int64_t> ImportOptions::*field) {
  std::map<std::string, std::vector<int64_t>> dims;
  readAll(texts, flag, form, dims, parseExtents);
  for (const auto &[name, extents] : dims) {
    if (programs.size() * extents.size() > maxPrograms)
      throw Error(Fault::Usage,
                  fmt::format("{} asks for more than the limit of {} programs "
                              "in one package; give fewer extents",
                              flag.str(), maxPrograms));
    for (const ImportOptions &program : std::exchange(programs, {}))
      for (int64_t extent : extents)
        (programs.emplace_back(program).*field)[name] = extent;
  }
}

void checkDimensions(const ImportOptions &options) {
  for (const auto &[name, bounds] : options.bounds)
    if (options.dims.contains(name))
      misused("--dim", "each name once", name);
  for (const auto &[name, extent] : options.typical) {
    if (options.dims.contains(name))
      misused("--typical", "a dimension that --dim leaves open", name);
    auto bounds = options.bounds.find(name);
    if (extent > mlir::tw::maxTensorElements ||
        (bounds != options.bounds.end() &&
         (extent < bounds->second.first || extent > bounds->second.second)))
      misused("--typical", "extents within the dimension's bounds",
              fmt::format("{}={}", name, extent));
  }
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
                        .addsStepProgram = true,
                        .storesHalves = flags.precision == "f16"};
  for (StringRef text : flags.states) {
    auto [output, input] = text.rsplit('=');
    if (output.empty() || input.empty() || output.count('*') > 1 ||
        output.count('*') != input.count('*'))
      misused("--state", "OUT=IN, with one * on both sides or on neither",
              text);
    options.states.emplace_back(output, input);
  }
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

  std::vector<std::string> bounds, extents;
  for (const std::string &text : flags.dims)
    (StringRef(text).rsplit('=').second.contains("..") ? bounds : extents)
        .push_back(text);
  readAll(bounds, "--dim", "bounds as NAME=1..512", options.bounds,
          parseBounds);
  std::vector<ImportOptions> programs{options};
  multiply(programs, extents, "--dim",
           "NAME=N, several distinct extents as NAME=1,8, or bounds as "
           "NAME=1..512",
           &ImportOptions::dims);
  multiply(programs, flags.typical, "--typical",
           "NAME=N, or several distinct extents as NAME=16,512",
           &ImportOptions::typical);
  llvm::for_each(programs, checkDimensions);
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

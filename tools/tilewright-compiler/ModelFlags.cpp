// Parses the NAME=VALUE flags that describe a model's inputs.

#include "tools/tilewright-compiler/ModelFlags.h"

#include "runtime/Base/Files.h"
#include "runtime/Package/Package.h"
#include "tools/ProgramMain.h"
#include "tools/tilewright/Arrays/Npy.h"

#include "llvm/ADT/StringExtras.h"

#include <fmt/format.h>

namespace tilewright {
namespace {

using llvm::StringRef;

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

mlir::tw::ImportOptions readModelFlags(const ModelFlags &flags) {
  mlir::tw::ImportOptions options;
  readAll(flags.shapes, "--shape", "NAME=1x3x224x224", options.shapes,
          parseShape);
  readAll(flags.dims, "--dim", "NAME=N", options.dims, parseExtent);
  std::map<std::string, std::string> files;
  readAll(flags.constants, "--const", "NAME=FILE.npy", files,
          [](StringRef file) {
            return file.empty() ? std::nullopt : std::optional(file.str());
          });
  for (const auto &entry : files)
    options.constants[entry.first] = [entry](format::ElementType type) {
      return readConstant(entry.first, entry.second, type);
    };
  return options;
}

void checkOutput(const std::string &output, const ModelFlags &flags) {
  std::error_code missing;
  if (std::filesystem::equivalent(output, flags.path, missing) &&
      !Package::looksLikePackage(MappedFile(output).bytes()))
    throw Error(Fault::Usage,
                output + ": the package would replace the model; give -o "
                         "another name");
  checkWritable(output);
}

} // namespace tilewright

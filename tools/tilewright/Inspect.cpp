// tilewright inspect: shows a package's interface, kernels and targets, and
// extracts its code. It needs no device.

#include "runtime/Package/ElementType.h"
#include "runtime/Package/Work.h"
#include "runtime/System/Paths.h"
#include "tools/Console/Printable.h"
#include "tools/Console/ProgramMain.h"
#include "tools/Console/Table.h"
#include "tools/tilewright/Commands.h"
#include "tools/tilewright/Json.h"
#include "tools/tilewright/PackageFacts.h"

#include <fmt/ranges.h>
#include <spirv-tools/libspirv.hpp>

#include <algorithm>
#include <cctype>
#include <cstring>

namespace fs = std::filesystem;

namespace tilewright::command {
namespace {

using format::KernelT;
using format::PackageT;
using format::ProgramT;
using format::TargetT;

void writeFile(const fs::path &path, std::span<const std::byte> bytes) {
  // A folder that cannot be made is reported when the file cannot be.
  createFolders(path.parent_path());
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

/// A target's name comes from a driver, and cannot be trusted in a path.
std::string folderFor(std::size_t index, const TargetT &target) {
  constexpr std::size_t maxLength = 64;
  std::string name = target.name.substr(0, maxLength);
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  return fmt::format("{}-{}", index, name);
}

void disassemble(std::string_view code, const fs::path &binary) {
  std::vector<std::uint32_t> words(code.size() / sizeof(std::uint32_t));
  std::memcpy(words.data(), code.data(), std::span(words).size_bytes());
  std::string text;
  if (spvtools::SpirvTools(SPV_ENV_UNIVERSAL_1_6)
          .Disassemble(words, &text,
                       SPV_BINARY_TO_TEXT_OPTION_INDENT |
                           SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES))
    writeFile(binary.string() + "asm", std::as_bytes(std::span(text)));
  else
    report("warning", "this build's SPIRV-Tools cannot disassemble " +
                          binary.filename().string());
}

void extract(const format::VariantT &variant, const fs::path &folder,
             const std::string &name) {
  for (const auto &[suffix, code] : codeFiles(variant)) {
    writeFile(folder / (name + suffix), std::as_bytes(std::span(code)));
    if (suffix.ends_with(".spv"))
      disassemble(code, folder / (name + suffix));
  }
}

void extract(const PackageT &table, const fs::path &folder) {
  for (std::size_t k = 0; k < table.kernels.size(); ++k) {
    const KernelT &kernel = *table.kernels[k];
    writeFile(folder / "kernels" / (kernel.name + ".mlir"),
              std::as_bytes(std::span(kernel.source)));
    for (std::size_t t = 0; t < table.targets.size(); ++t)
      extract(*table.targets[t]->choices[k]->variant,
              folder / folderFor(t, *table.targets[t]), kernel.name);
  }
}

void printPorts(const ProgramT &program) {
  Table table("<<<<", {"port", "name", "type", "shape"});
  for (const auto &[role, ports] : {std::pair("input", &program.inputs),
                                    std::pair("output", &program.outputs)})
    for (const auto &port : *ports)
      table.add({role, port->name, std::string(elementName(port->type)),
                 declaredShapeText(program, *port)});
  table.print();
}

void printDimensions(const ProgramT &program) {
  Table table("<<>>>", {"dimension", "of", "from", "to", "typical"});
  for (const OpenDimension &open : listDimensions(program))
    table.add({open.label(), open.position(),
               std::to_string(open.declared->lowest),
               std::to_string(open.declared->highest),
               std::to_string(open.port->shape[open.axis])});
  table.print();
}

void printKernels(const PackageT &package) {
  Table table("<>><", {"kernel", "uses", "MFLOP", "summary"});
  for (std::size_t k = 0; k < package.kernels.size(); ++k) {
    const KernelT &kernel = *package.kernels[k];
    table.add({kernel.name, std::to_string(countUses(package, k)),
               fmt::format("{:.2f}", static_cast<double>(kernel.flops) * 1e-6),
               kernel.summary});
  }
  table.print();
}

/// Such as "20 tuned, 11 default".
std::string originsText(const TargetT &target) {
  using enum format::Origin;
  std::vector<std::string> parts;
  for (const format::Origin origin : {Tuned, Borrowed, Default})
    if (const auto count = std::ranges::count(target.choices, origin,
                                              &format::ChoiceT::origin))
      parts.push_back(fmt::format("{} {}", count, originName(origin)));
  return fmt::format("{}", fmt::join(parts, ", "));
}

void printTargets(const PackageT &package) {
  Table table("<<<><", {"target", "for", "code", "launches", "schedules"});
  for (const auto &target : package.targets) {
    std::vector<std::size_t> launches;
    launches.reserve(package.programs.size());
    for (const auto &program : package.programs)
      launches.push_back(countLaunches(*program, *target));
    table.add({target->name,
               fmt::format("{} {}", kindName(target->kind),
                           target->device ? "device" : "profile"),
               std::string(emitName(*target)),
               fmt::format("{}", fmt::join(launches, " or ")),
               originsText(*target)});
  }
  table.print();
}

void printSchedules(const PackageT &package, const TargetT &target) {
  fmt::print("\ntarget {}, {}\n", printable(target.name), emitName(target));
  Table table("<<><", {"kernel", "origin", "variants", "schedule"});
  for (std::size_t k = 0; k < package.kernels.size(); ++k) {
    const format::ChoiceT &choice = *target.choices[k];
    table.add({package.kernels[k]->name, originName(choice.origin),
               std::to_string(1 + choice.candidates.size()),
               choice.variant->schedule});
  }
  table.print();
}

void printText(const PackageT &package, bool showsSchedules) {
  fmt::print("producer  {}\n", printable(package.producer));
  fmt::print("kernels   {}\n", package.kernels.size());
  fmt::print("weights   {}{}\n", sizeText(countWeightBytes(package)),
             package.weightless ? ", left out" : "");
  fmt::print("check     {}\n",
             package.program_examples.empty() ? "none" : "carried");
  for (const auto &binary : package.binaries)
    fmt::print("binary    {} of {} kernels, for {} with driver {}\n",
               sizeText(binary->bytes.size()), binary->variants.size(),
               printable(binary->device->name),
               printable(binary->device->driver));
  for (std::size_t p = 0; p < package.programs.size(); ++p) {
    if (package.programs.size() > 1)
      fmt::print("\nprogram   {}\n", p);
    const ProgramT &program = *package.programs[p];
    const char *when = isOpen(program) ? ", at the typical sizes" : "";
    fmt::print("work      {:.3g} GFLOP in {} steps{}\n",
               countFlops(package, program) * 1e-9, program.steps.size(), when);
    if (isStaged(program))
      fmt::print("stages    {}\n", program.stages.size());
    fmt::print("arena     {}{}\n\n", sizeText(countArenaBytes(program)), when);
    printPorts(program);
    if (!program.dimensions.empty()) {
      fmt::print("\n");
      printDimensions(program);
    }
  }
  fmt::print("\n");
  printTargets(package);
  fmt::print("\n");
  printKernels(package);
  if (showsSchedules)
    for (const auto &target : package.targets)
      printSchedules(package, *target);
}

} // namespace

void inspect(const InspectOptions &options) {
  const Package package = Package::open(options.package);
  if (!options.extract.empty())
    extract(package.table(), options.extract);
  if (options.json)
    printJson(package.table());
  else
    printText(package.table(), options.showsSchedules);
}

} // namespace tilewright::command

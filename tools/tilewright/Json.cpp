// Describes devices, timings, packages and databases as JSON. They share one
// file because the JSON library is slow to compile.

#include "tools/tilewright/Json.h"

#include "runtime/Package/ElementType.h"
#include "tools/tilewright/PackageFacts.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace tilewright::command {
namespace {

using Json = nlohmann::ordered_json;
using format::DeviceBinaryT;
using format::DeviceIdentityT;
using format::KernelT;
using format::PackageT;
using format::PortT;
using format::ProgramT;
using format::TargetT;

std::string textOf(const Json &json) {
  // Names come from model files, and need not be valid UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

void print(const Json &json) { fmt::print("{}", textOf(json)); }

/// The array of `describe(index)` for each index of `items`.
Json arrayOver(const auto &items, const auto &describe) {
  Json array = Json::array();
  for (std::size_t i = 0; i < items.size(); ++i)
    array.push_back(describe(i));
  return array;
}

Json toJson(const DeviceIdentityT &device) {
  return {{"name", device.name},
          {"api", device.api},
          {"vendor", device.vendor},
          {"hardware_id", device.hardware_id},
          {"compute_units", device.compute_units},
          {"driver", device.driver}};
}

Json toJson(const DeviceInfo &info) {
  Json json = toJson(info.identity);
  json["address"] = info.address;
  json["kind"] = kindName(info.kind);
  json["family"] = info.family;
  json["subgroup_size"] = info.subgroupSize;
  json["vector_width"] = info.vectorWidth;
  json["max_group_size"] = info.maxGroupSize;
  json["local_memory_bytes"] = info.localMemoryBytes;
  json["max_allocation_bytes"] = info.maxAllocationBytes;
  json["max_binding_bytes"] =
      std::min(info.maxBindingBytes, info.maxAllocationBytes);
  json["cache_bytes"] = info.cacheBytes;
  json["features"] = info.features;
  return json;
}

Json toJson(const StepProfile &step) {
  return {{"kernel", step.kernel->kernel.name},
          {"summary", step.kernel->kernel.summary},
          {"schedule", step.kernel->code.variant().schedule},
          {"tuned", step.kernel->tuned},
          {"nodes", step.step->nodes},
          {"ms", step.seconds * 1e3},
          {"share", step.share},
          {"gflops", step.gigaflopsPerSecond},
          {"gbps", step.gigabytesPerSecond}};
}

Json toJson(const ProgramT &program,
            const std::vector<std::unique_ptr<PortT>> &ports) {
  return arrayOver(ports, [&](std::size_t i) {
    const PortT &port = *ports[i];
    Json json = {{"name", port.name},
                 {"type", elementName(port.type)},
                 {"shape", arrayOver(port.shape, [&](std::size_t axis) {
                    return isOpen(program, port, axis) ? -1 : port.shape[axis];
                  })}};
    if (isOpen(program, port))
      json["typical_shape"] = port.shape;
    return json;
  });
}

Json toJson(const OpenDimension &open) {
  return {{"name", open.label()},
          {"input", open.port->name},
          {"axis", open.axis},
          {"lowest", open.declared->lowest},
          {"highest", open.declared->highest},
          {"typical", open.port->shape[open.axis]}};
}

Json toJson(const PackageT &package, const ProgramT &program) {
  const std::vector<OpenDimension> open = listDimensions(program);
  return {{"inputs", toJson(program, program.inputs)},
          {"outputs", toJson(program, program.outputs)},
          {"dimensions",
           arrayOver(open, [&](std::size_t i) { return toJson(open[i]); })},
          {"arena_bytes", countArenaBytes(program)},
          {"steps", program.steps.size()},
          {"stages", program.stages.size()},
          {"launches", package.targets.empty()
                           ? 0
                           : countLaunches(program, *package.targets.front())}};
}

Json toJson(const PackageT &package, const TargetT &target) {
  const auto describeChoice = [&](std::size_t k) -> Json {
    return {{"name", package.kernels[k]->name},
            {"schedule", target.choices[k]->variant->schedule},
            {"origin", originName(target.choices[k]->origin)},
            {"generator", target.choices[k]->variant->generator},
            {"variants", 1 + target.choices[k]->candidates.size()}};
  };
  return {{"name", target.name},
          {"kind", kindName(target.kind)},
          {"family", target.family},
          {"emit", emitName(target)},
          {"device", target.device ? toJson(*target.device) : Json()},
          {"launches", countLaunches(*package.programs.front(), target)},
          {"kernels", arrayOver(target.choices, describeChoice)}};
}

Json toJson(const tuner::KernelRecord &kernel) {
  Json winner;
  if (kernel.winner)
    winner = {{"schedule", kernel.winner->schedule},
              {"ms", kernel.winner->seconds * 1e3},
              {"baseline_ms", kernel.winner->baselineSeconds * 1e3}};
  return {{"key", kernel.key},
          {"name", kernel.name},
          {"summary", kernel.summary},
          {"trials", kernel.trials},
          {"tuning_s", kernel.tuningSeconds},
          {"generator", kernel.generator},
          {"generator_tuning_s", kernel.generatorSeconds},
          {"winner", winner}};
}

} // namespace

std::string profileJson(const DeviceInfo &device) {
  Json json = toJson(device);
  json.erase("address");
  return textOf(json);
}

std::string traceJson(const BenchReport &report) {
  constexpr std::size_t maxRuns = 20;
  constexpr int runTrack = 1;
  constexpr int stepTrack = 2;
  Json events = Json::array();
  const auto label = [&](const char *kind, int track, const std::string &name) {
    events.push_back({{"ph", "M"},
                      {"name", kind},
                      {"pid", 1},
                      {"tid", track},
                      {"args", {{"name", name}}}});
  };
  label("process_name", runTrack, report.model->device().info().identity.name);
  label("thread_name", runTrack, "runs, by the wall clock");
  label("thread_name", stepTrack, "steps, by the device's clock");
  // Whole nanoseconds, so that rounding cannot make neighbours overlap.
  const auto slice = [&](const std::string &name, int track,
                         double &nanoseconds, double seconds,
                         const Json &details) {
    const double length = std::floor(seconds * 1e9);
    events.push_back({{"ph", "X"},
                      {"name", name},
                      {"pid", 1},
                      {"tid", track},
                      {"ts", nanoseconds / 1e3},
                      {"dur", length / 1e3},
                      {"args", details}});
    nanoseconds += length + 1;
  };
  double stepTime = 0;
  for (std::size_t r = 0; r < std::min(maxRuns, report.timedRuns.size()); ++r) {
    const TimedRun &run = report.timedRuns[r];
    double runTime = std::ceil(run.start * 1e9);
    stepTime = std::max(stepTime, runTime);
    slice("run", runTrack, runTime, run.seconds, {{"number", r}});
    for (std::size_t i = 0; i < run.steps.size(); ++i) {
      const StepProfile &step = (*report.profile)[i];
      slice(step.kernel->kernel.summary, stepTrack, stepTime,
            run.steps[i].seconds, toJson(step));
    }
  }
  return textOf({{"displayTimeUnit", "ms"}, {"traceEvents", events}});
}

void printJson(std::span<const AvailableDevice> devices,
               std::optional<std::size_t> defaultDevice) {
  print(arrayOver(devices, [&](std::size_t i) {
    Json json = toJson(devices[i].info);
    json["default"] = i == defaultDevice;
    return json;
  }));
}

void printJson(const BenchReport &report) {
  const Model &model = *report.model;
  Json json = {{"device", model.device().info().identity.name},
               {"address", model.device().info().address},
               {"target", model.target()},
               {"target_reason", model.reason()},
               {"warnings",
                std::vector(model.warnings().begin(), model.warnings().end())},
               {"program", report.program},
               {"median_ms", report.median * 1e3},
               {"min_ms", report.fastest * 1e3},
               {"max_ms", report.slowest * 1e3},
               {"runs", report.runs},
               {"load_ms", report.load * 1e3},
               {"first_run_ms", report.firstRun * 1e3},
               {"launches", model.launchCount(report.program)},
               {"kernels", model.kernels().size()},
               {"tuned_kernels", model.tunedKernelCount()},
               {"prebuilt_kernels", model.prebuiltKernelCount()}};
  json["shapes"] = Json::object();
  for (std::size_t i = 0; i < report.shapes.size(); ++i)
    json["shapes"][model.programs()[report.program]->inputs[i]->name] =
        report.shapes[i];
  if (const auto &rival = report.against)
    json["against"] = {
        {"median_ms", rival->seconds * 1e3},
        {"rounds", rival->rounds},
        {"speed_up", rival->speedUp},
        {"speed_up_quartiles", {rival->lowSpeedUp, rival->highSpeedUp}}};
  if (const auto &steps = report.profile)
    json["profile"] =
        arrayOver(*steps, [&](std::size_t i) { return toJson((*steps)[i]); });
  print(json);
}

void printJson(const PackageT &package) {
  const auto describeKernel = [&](std::size_t k) -> Json {
    const KernelT &kernel = *package.kernels[k];
    return {{"key", kernel.key},
            {"name", kernel.name},
            {"summary", kernel.summary},
            {"flops", kernel.flops},
            {"uses", countUses(package, k)}};
  };
  const auto describeTarget = [&](std::size_t t) {
    return toJson(package, *package.targets[t]);
  };
  const auto describeProgram = [&](std::size_t p) {
    return toJson(package, *package.programs[p]);
  };
  Json json = {{"producer", package.producer},
               {"weight_bytes", countWeightBytes(package)},
               {"has_weights", !package.weightless},
               {"has_self_check", !package.program_examples.empty()}};
  json.update(describeProgram(0));
  json["programs"] = arrayOver(package.programs, describeProgram);
  json["kernels"] = arrayOver(package.kernels, describeKernel);
  json["targets"] = arrayOver(package.targets, describeTarget);
  json["device_binaries"] =
      arrayOver(package.binaries, [&](std::size_t b) -> Json {
        const DeviceBinaryT &binary = *package.binaries[b];
        return {{"device", toJson(*binary.device)},
                {"kernels", binary.variants.size()},
                {"bytes", binary.bytes.size()}};
      });
  print(json);
}

void printJson(const std::filesystem::path &database,
               std::span<const tuner::DeviceRecord> devices) {
  const auto describeDevice = [&](std::size_t d) {
    const std::vector<tuner::KernelRecord> &kernels = devices[d].kernels;
    Json json = toJson(devices[d].identity);
    json["kernels"] =
        arrayOver(kernels, [&](std::size_t k) { return toJson(kernels[k]); });
    return json;
  };
  print({{"path", database.string()},
         {"devices", arrayOver(devices, describeDevice)}});
}

} // namespace tilewright::command

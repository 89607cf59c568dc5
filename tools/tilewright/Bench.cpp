// tilewright bench: times whole runs by the wall clock and, in a separate
// session so as not to disturb them, each step by the device's.

#include "runtime/Base/Error.h"
#include "runtime/Base/Statistics.h"
#include "runtime/Base/Stopwatch.h"
#include "runtime/Check/Example.h"
#include "runtime/Device/Discovery.h"
#include "runtime/Package/ElementType.h"
#include "tools/Console/Outputs.h"
#include "tools/Console/Printable.h"
#include "tools/Console/ProgramMain.h"
#include "tools/Console/Table.h"
#include "tools/tilewright/Json.h"
#include "tools/tilewright/Runner.h"
#include "tools/tilewright/ShapeFlags.h"
#include "tools/tilewright/Supervisor.h"

#include <fmt/core.h>

#include <numeric>

namespace tilewright::command {
namespace {

/// Calls `timedRun` as often as --runs says, or for about `seconds`.
void repeat(unsigned runs, const std::function<void()> &timedRun,
            double seconds = 1) {
  constexpr unsigned minRuns = 5;
  const Stopwatch stopwatch;
  for (unsigned done = 0;
       runs != 0 ? done < runs
                 : done < minRuns || stopwatch.seconds() < seconds;
       ++done)
    timedRun();
}

double ratio(double amount, double whole) {
  return whole > 0 ? amount / whole : 0;
}

StepProfile profileOf(const Model &model, const format::StepT &step,
                      const StepWork &work, double seconds,
                      double totalSeconds) {
  return {&model.kernels()[step.kernel],
          &step,
          seconds,
          ratio(seconds, totalSeconds),
          ratio(work.flops * 1e-9, seconds),
          ratio(work.bytes * 1e-9, seconds)};
}

std::vector<TimedRun> timeSteps(const std::shared_ptr<const Model> &model,
                                const Feed &feed, unsigned runs) {
  std::vector<TimedRun> timed;
  Runner runner(model, feed, Profiling::On);
  runner.run();
  const Stopwatch clock;
  repeat(runs, [&] {
    TimedRun run{clock.seconds(), runner.run()};
    run.steps.assign(runner.stepWork().begin(), runner.stepWork().end());
    timed.push_back(std::move(run));
  });
  return timed;
}

std::vector<StepProfile> profileSteps(const BenchReport &result) {
  const Model *model = result.model.get();
  const auto &steps = model->programs()[result.program]->steps;
  std::vector<std::vector<double>> samples(steps.size());
  std::vector<double> wallTimes;
  for (const TimedRun &run : result.timedRuns) {
    wallTimes.push_back(run.seconds);
    for (std::size_t i = 0; i < steps.size(); ++i)
      samples[i].push_back(run.steps[i].seconds);
  }

  std::vector<double> medians(steps.size());
  std::ranges::transform(samples, medians.begin(), median);
  const double total = std::accumulate(medians.begin(), medians.end(), 0.0);
  if (model->launchCount(result.program) > 0 &&
      (total == 0 || total > 2 * median(wallTimes)))
    report("warning", "the driver's times for the steps disagree with the wall "
                      "clock; do not trust this profile");
  std::vector<StepProfile> profile(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i)
    profile[i] = profileOf(*model, *steps[i], result.timedRuns.back().steps[i],
                           medians[i], total);
  return profile;
}

/// Random inputs might fail a kernel's check, which the self-check's have
/// passed. Those that follow from a seed can be drawn at any shape.
Feed anyInputs(const format::PackageT &table, const BenchOptions &options) {
  const Shapes shapes = applyShapeFlags(
      programAt(table.programs, options.program), options.sizes);
  const std::size_t number =
      options.sizes.shapes.empty() && options.sizes.dims.empty()
          ? options.program
          : findProgram(table.programs, shapes);
  const format::ProgramT &program = *table.programs[number];
  Feed feed = inventInputs(table.programs, number, shapes);
  if (table.program_examples.empty() ||
      (!isStaged(program) &&
       std::ranges::all_of(program.steps, [](const auto &step) {
         return step->faults.empty();
       })))
    return feed;
  Signature signature = signatureOf(program);
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const format::DrawT &draw = *table.program_examples[number]->inputs[i];
    format::OperandT &array = signature.inputs[i];
    array.elements = feed.tensors[i].size() / elementBytes(array.type);
    if (draw.bytes.empty() || shapes[i] == program.inputs[i]->shape)
      feed.tensors[i] = drawArray(draw, array);
  }
  return feed;
}

/// Refuses a package that the same inputs would not suit.
std::size_t findRivalProgram(const Package &rival,
                             const format::ProgramT &program,
                             const Shapes &shapes) {
  const Programs programs = rival.table().programs;
  const auto isAlike = [](const auto &a, const auto &b) {
    return a->name == b->name && a->type == b->type;
  };
  const std::string complaint =
      rival.name() + ": its inputs differ from those of the timed package";
  if (!std::ranges::equal(programs.front()->inputs, program.inputs, isAlike))
    throw Error(Fault::Input, complaint + "; compile both alike");
  try {
    return findProgram(programs, shapes);
  } catch (const Error &error) {
    throw Error(Fault::Input, complaint + ": " + error.what());
  }
}

/// Short turns see the same machine, however its speed drifts. Adds the time of
/// each run of `ours` to `times`.
Rivalry takeTurns(Runner &ours, Runner &rival, unsigned runs,
                  std::vector<double> &times) {
  constexpr double turnSeconds = 0.02;
  constexpr double allSeconds = 3;
  const auto takeTurn = [&](Runner &runner, std::vector<double> &all) {
    const Stopwatch turn;
    const std::ptrdiff_t start = std::ssize(all);
    do
      all.push_back(runner.run());
    while (runs == 0 && turn.seconds() < turnSeconds);
    return median({all.begin() + start, all.end()});
  };
  std::vector<double> rivalTimes;
  std::vector<double> speedUps;
  const auto round = [&] {
    const bool rivalLeads = speedUps.size() % 2 == 0;
    const double early = rivalLeads ? takeTurn(rival, rivalTimes) : 0;
    const double own = takeTurn(ours, times);
    speedUps.push_back(
        ratio(rivalLeads ? early : takeTurn(rival, rivalTimes), own));
  };
  repeat(runs, round, allSeconds);
  return {.seconds = median(rivalTimes),
          .rounds = speedUps.size(),
          .speedUp = median(speedUps),
          .lowSpeedUp = quantile(speedUps, 0.25),
          .highSpeedUp = quantile(speedUps, 0.75)};
}

BenchReport measure(const BenchOptions &options) {
  const Stopwatch opening;
  const Package package = Package::open(options.model.package);
  BenchReport result{.load = opening.seconds()};
  const Programs programs = package.table().programs;
  const Feed feed =
      options.inputs.archive.empty() && options.inputs.files.empty()
          ? anyInputs(package.table(), options)
          : readInputs(programs, options.inputs);
  result.program = feed.program;
  result.shapes = feed.shapes;
  std::optional<Package> rival;
  Feed rivalFeed;
  if (!options.against.empty()) {
    rival = Package::open(options.against);
    rivalFeed = feed;
    rivalFeed.program =
        findRivalProgram(*rival, *programs.front(), feed.shapes);
  }
  if (!options.trace.empty())
    checkOutput(options.trace);

  const Stopwatch loading;
  std::optional<Runner> runner;
  result.model = loadModel(package, options.model, [&](const auto &model) {
    result.firstRun = runner.emplace(model, feed).run();
  });
  result.load += loading.seconds() - result.firstRun;

  std::vector<double> times;
  if (rival) {
    ModelOptions asCompiled = options.model;
    asCompiled.device = result.model->device().info().address;
    asCompiled.database = "none";
    Runner other(loadModel(*rival, asCompiled), rivalFeed);
    other.run();
    result.against = takeTurns(*runner, other, options.runs, times);
    result.against->package = options.against;
  } else {
    repeat(options.runs, [&] { times.push_back(runner->run()); });
  }
  result.runs = times.size();
  result.median = median(times);
  result.fastest = std::ranges::min(times);
  result.slowest = std::ranges::max(times);
  if (options.profile || !options.trace.empty()) {
    result.timedRuns = timeSteps(result.model, feed, options.runs);
    result.profile = profileSteps(result);
  }
  return result;
}

std::string nodesText(const std::vector<std::string> &nodes) {
  if (nodes.size() <= 1)
    return nodes.empty() ? "" : nodes.front();
  return fmt::format("{} (+{})", nodes.front(), nodes.size() - 1);
}

void printProfile(const std::vector<StepProfile> &profile) {
  Table table("><>>>><<", {"step", "kernel", "ms", "share", "GFLOP/s", "GB/s",
                           "summary", "nodes"});
  for (std::size_t i = 0; i < profile.size(); ++i) {
    const StepProfile &step = profile[i];
    table.add({std::to_string(i), step.kernel->kernel.name,
               fmt::format("{:.3f}", step.seconds * 1e3),
               fmt::format("{:.1f}%", step.share * 100),
               fmt::format("{:.1f}", step.gigaflopsPerSecond),
               fmt::format("{:.1f}", step.gigabytesPerSecond),
               step.kernel->kernel.summary, nodesText(step.step->nodes)});
  }
  table.print();
  fmt::print("\n");
}

void printText(const BenchReport &result) {
  const Model &model = *result.model;
  if (result.profile)
    printProfile(*result.profile);
  fmt::print("device   {}\n", printable(deviceLabel(model.device().info())));
  fmt::print("target   {}, as {}\n", printable(model.target()),
             printable(model.reason()));
  if (model.programs().size() > 1)
    fmt::print("program  {}\n", result.program);
  if (const format::ProgramT &program = *model.programs()[result.program];
      isOpen(program))
    for (std::size_t i = 0; i < program.inputs.size(); ++i)
      fmt::print("input    {} {}\n", printable(program.inputs[i]->name),
                 shapeText(result.shapes[i]));
  fmt::print("kernels  {}, of which {} tuned and {} from device binaries, in "
             "{} launches\n",
             model.kernels().size(), model.tunedKernelCount(),
             model.prebuiltKernelCount(), model.launchCount(result.program));
  fmt::print("load     {:.0f} ms, then {:.0f} ms for the first run\n",
             result.load * 1e3, result.firstRun * 1e3);
  fmt::print("median   {:.3f} ms over {} runs ({:.3f} to {:.3f})\n",
             result.median * 1e3, result.runs, result.fastest * 1e3,
             result.slowest * 1e3);
  if (const auto &rival = result.against) {
    fmt::print("against  {:.3f} ms for {}\n", rival->seconds * 1e3,
               printable(rival->package));
    fmt::print(
        "speed-up {:.2f}, with half of {} rounds from {:.2f} to {:.2f}\n",
        rival->speedUp, rival->rounds, rival->lowSpeedUp, rival->highSpeedUp);
  }
}

} // namespace

void bench(const BenchOptions &options) {
  superviseDrivers(options.model.device);
  BenchReport result = measure(options);
  if (!options.trace.empty()) {
    AtomicFile trace(options.trace);
    const std::string text = traceJson(result);
    trace.write(std::as_bytes(std::span(text)));
    trace.commit();
  }
  if (!options.profile)
    result.profile.reset();
  if (options.json)
    printJson(result);
  else
    printText(result);
}

} // namespace tilewright::command

// Shares the budget among kernels by the time that the model spends in each.

#include "tuner/Contest/Budget.h"

#include "runtime/Base/Error.h"
#include "runtime/Package/Work.h"
#include "tuner/Contest/Turns.h"
#include "tuner/Database/Records.h"
#include "tuner/Measure/DeviceLock.h"

#include <algorithm>
#include <thread>

namespace tilewright::tuner {
namespace {

/// The share of the budget that the last trial may run over by.
constexpr double grace = 0.05;
/// Enough to even out their sizes.
constexpr std::size_t standardsPerBuilder = 3;
/// The share of the time left that may go on building ahead.
constexpr double lookAhead = 0.5;
/// Timing the whole model gets this share of the run, up to so many seconds, or
/// more if its fewest rounds need it. It is left out if it needs over the last
/// share.
constexpr double confirmingShare = 0.03;
constexpr double confirmingSeconds = 5;
constexpr double maxConfirmingShare = 0.2;

/// A turn on a GPU ends early once it has held the device for so many seconds.
constexpr double longestGpuTurn = 0.5;

struct Task {
  /// A kernel that has not been timed goes by its estimate, at
  /// `secondsPerUnit`.
  Standing standing(double secondsPerUnit) const {
    const double seconds = contest->hasStarted()
                               ? contest->bestSeconds()
                               : contest->estimatedCost() * secondsPerUnit;
    return {launches * seconds,   contest->hasStarted(), isOver(),
            contest->newTrials(), contest->staleness(),  spentSeconds};
  }

  bool isOver() const {
    return contest->isFinished() ||
           (contest->hasStarted() && contest->newTrials() >= maxTrials);
  }

  std::size_t room() const { return maxTrials - contest->newTrials(); }

  std::unique_ptr<Contest> contest;
  std::size_t kernel = 0;
  std::string name;
  double launches = 0;
  std::size_t maxTrials = 0;
  double spentSeconds = 0;
  /// Whether its standard has been built ahead.
  bool isPrepared = false;
};

struct Cancelled : std::exception {};

std::vector<Task> makeTasks(Laboratory &lab, const TuningOptions &options,
                            const ContestMaker &make) {
  const auto &kernels = lab.package.kernels;
  std::vector<bool> wanted(kernels.size(), options.kernels.empty());
  for (const std::string &selector : options.kernels) {
    bool matches = false;
    for (std::size_t k = 0; k < kernels.size(); ++k)
      if (namesKernel(selector, kernels[k]->name, kernels[k]->key))
        wanted[k] = matches = true;
    if (!matches)
      throw Error(Fault::Input, options.source.string() +
                                    ": no kernel matches '" + selector +
                                    "'; 'tilewright inspect' lists them");
  }
  const std::vector<double> launches = countRuns(lab.package);
  std::vector<Task> tasks;
  for (std::size_t k = 0; k < kernels.size(); ++k)
    if (wanted[k] && launches[k] > 0)
      tasks.push_back(
          {make(lab, k), k, kernels[k]->name, launches[k], options.maxTrials});
  return tasks;
}

class Run {
public:
  Run(Laboratory &lab, const TuningOptions &options, const ContestMaker &make)
      : lab(&lab), options(&options), lock(lab.worker.device()),
        tasks(makeTasks(lab, options, make)) {
    lab.worker.setWatcher([this] {
      report();
      if (hasStepped && elapsed() > (1 + grace) * this->options->budget.count())
        throw Cancelled();
    });
  }
  ~Run() { lab->worker.setWatcher({}); }
  Run(const Run &) = delete;
  Run &operator=(const Run &) = delete;

  void spendBudget() {
    while (hasTime()) {
      const std::optional<Turn> next = nextTurn(standings(), startingSeconds,
                                                searchingSeconds() - elapsed());
      if (!next)
        return;
      Task &task = tasks[next->kernel];
      const bool isStart = !task.contest->hasStarted();
      // Work on the cores would disturb another tuner's timing only on a CPU.
      const bool isGpu = lab->worker.device().kind == format::DeviceKind::Gpu;
      if (!isGpu)
        awaitDevice();
      if (isStart && !next->isTimeShort && !task.isPrepared &&
          lab->worker.buildsAtOnce() > 1)
        prepareStandards();
      const Stopwatch turn;
      const double waitedBefore = waitedSeconds;
      const std::size_t steps = isStart ? 1 : task.contest->turnLength();
      if (isGpu)
        takeGpuTurn(task, steps);
      else
        takeSteps(task, steps, [] { return true; });
      task.spentSeconds += turn.seconds() - (waitedSeconds - waitedBefore);
      if (isStart)
        startingSeconds += task.spentSeconds;
      lock.unlock();
    }
  }

  void confirm(const ContestMaker &make) {
    if (!needsConfirming())
      return;
    confirmation.obstacle = findConfirmationObstacle(lab->package);
    if (!confirmation.obstacle.empty())
      return;
    if (elapsed() + confirmingCost() > (1 + grace) * options->budget.count())
      return cutShort();
    std::vector<Contest *> contests(lab->package.kernels.size());
    for (const Task &task : tasks)
      contests[task.kernel] = task.contest.get();
    std::vector<std::unique_ptr<Contest>> untuned;
    for (std::size_t k = 0; k < contests.size(); ++k)
      if (contests[k] == nullptr)
        contests[k] = untuned.emplace_back(make(*lab, k)).get();
    awaitDevice();
    // Another tuner may have a better winner by now.
    for (const Task &task : tasks)
      if (task.contest->hasWinner())
        task.contest->followOtherTuners();
    confirmation =
        confirmWinners(*lab, contests, options->weights, confirmingEffort());
  }

  void cutShort() {
    if (needsConfirming())
      confirmation.obstacle = "there was no time";
  }

  Progress summarize() const {
    Progress progress{std::chrono::duration<double>(elapsed()), tasks.size()};
    progress.waitedSeconds = waitedSeconds;
    progress.confirmation = confirmation;
    for (const Task &task : tasks) {
      const Contest &contest = *task.contest;
      progress.startedKernels += contest.hasStarted() ? 1 : 0;
      progress.fasterKernels +=
          contest.bestSeconds() < contest.defaultSeconds() ? 1 : 0;
      progress.newTrials += contest.newTrials();
      progress.oldTrials += contest.oldTrials();
      progress.defaultSeconds += task.launches * contest.defaultSeconds();
      progress.bestSeconds += task.launches * contest.bestSeconds();
      if (!contest.failure().empty())
        progress.failures.push_back(
            "kernel " + task.name +
            " fails on this device with its default schedule (" +
            contest.failure() + ")");
    }
    return progress;
  }

private:
  /// At least one.
  void takeSteps(Task &task, std::size_t steps,
                 const std::function<bool()> &mayGoOn) {
    do {
      task.contest->step(task.room());
      hasStepped = true;
    } while (--steps > 0 && !task.isOver() && hasTime() && mayGoOn());
  }

  /// The device is held only for the trials that were built beforehand.
  void takeGpuTurn(Task &task, std::size_t steps) {
    task.contest->prepare(task.room());
    awaitDevice();
    const Stopwatch held;
    takeSteps(task, steps, [&] {
      return task.contest->hasPreparedTrial() &&
             held.seconds() < longestGpuTurn;
    });
  }

  void report() const {
    if (options->onProgress && !options->onProgress(summarize()))
      throw Cancelled();
  }

  double elapsed() const { return options->clock.seconds(); }

  bool needsConfirming() const {
    const auto isLong = [](const auto &program) {
      return program->steps.size() > 1;
    };
    return std::ranges::any_of(lab->package.programs, isLong) &&
           std::ranges::any_of(tasks, [](const Task &task) {
             return task.contest->hasWinner();
           });
  }

  double confirmingEffort() const {
    double modelSeconds = 0;
    for (const Standing &standing : standings())
      modelSeconds += standing.modelSeconds;
    return std::max(4 * (leastModelRounds + 1) * modelSeconds,
                    std::min(confirmingShare * elapsed(), confirmingSeconds));
  }

  /// A kernel that has not started must be built first.
  double confirmingCost() const {
    const double unbuilt =
        static_cast<double>(lab->package.kernels.size()) - countStarted();
    return confirmingEffort() + estimateLoading(lab->package) +
           (unbuilt * startingSeconds / std::max(countStarted(), 1.0));
  }

  /// The budget, less what is kept for confirming the winners.
  double searchingSeconds() const {
    const double budget = options->budget.count();
    if (!needsConfirming() || !findConfirmationObstacle(lab->package).empty())
      return budget;
    const double kept = confirmingCost();
    return kept <= maxConfirmingShare * budget ? budget - kept : budget;
  }

  /// However short the budget, there is time for one step.
  bool hasTime() const {
    report();
    return !hasStepped || elapsed() < searchingSeconds();
  }

  double countStarted() const {
    return static_cast<double>(std::ranges::count_if(
        tasks, [](const Task &task) { return task.contest->hasStarted(); }));
  }

  std::vector<Standing> standings() const {
    const double scale = secondsPerUnit();
    std::vector<Standing> all(tasks.size());
    std::ranges::transform(tasks, all.begin(), [&](const Task &task) {
      return task.standing(scale);
    });
    return all;
  }

  /// How many standards to build ahead: as many as could be built one by one in
  /// a part of the time that is left, since a build that is never timed is
  /// lost.
  std::size_t affordableStandards() const {
    const double left = options->budget.count() - elapsed();
    const double affordable =
        lookAhead * left * countStarted() / (startingSeconds + 0.1);
    return static_cast<std::size_t>(std::clamp<double>(
        affordable, 0,
        static_cast<double>(standardsPerBuilder * lab->worker.buildsAtOnce())));
  }

  /// Builds the standards of the kernels that are next to start, side by side.
  void prepareStandards() {
    std::vector<Task *> next;
    for (Task &task : tasks)
      if (!task.contest->hasStarted() && !task.isPrepared)
        next.push_back(&task);
    std::ranges::sort(next, std::greater(), [](const Task *task) {
      return task->standing(1).modelSeconds;
    });
    next.resize(std::min(next.size(), affordableStandards()));
    if (next.size() <= standardsPerBuilder)
      return;
    const Stopwatch building;
    std::vector<Batch> batches(next.size());
    std::ranges::transform(next, batches.begin(),
                           [](Task *task) { return task->contest->opening(); });
    lab->worker.prebuild(batches);
    const double share = building.seconds() / static_cast<double>(next.size());
    for (Task *task : next) {
      task->isPrepared = true;
      task->spentSeconds += share;
      task->contest->charge(share);
    }
  }

  void awaitDevice() {
    while (!lock.tryLock()) {
      const Stopwatch wait;
      report();
      if (elapsed() >= options->budget.count())
        throw Cancelled();
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      waitedSeconds += wait.seconds();
    }
  }

  double secondsPerUnit() const {
    double seconds = 0;
    double units = 0;
    for (const Task &task : tasks)
      if (task.contest->defaultSeconds() > 0) {
        seconds += task.contest->defaultSeconds();
        units += task.contest->estimatedCost();
      }
    return units > 0 ? seconds / units : 1;
  }

  Laboratory *lab;
  const TuningOptions *options;
  DeviceLock lock;
  std::vector<Task> tasks;
  bool hasStepped = false;
  Confirmation confirmation;
  double waitedSeconds = 0;
  /// Spent on first steps.
  double startingSeconds = 0;
};

} // namespace

Progress holdContests(const format::PackageT &package, Worker &worker,
                      const TuningOptions &options, const ContestMaker &make) {
  Laboratory lab(package, worker, options.database);
  Run run(lab, options, make);
  lab.database.addModel(options.source.stem().string(), package);
  try {
    run.spendBudget();
    run.confirm(make);
  } catch (const Cancelled &) {
    run.cutShort();
  }
  return run.summarize();
}

void throwFailures(const Progress &progress, const std::string &source) {
  if (!progress.failures.empty())
    throw Error(
        Fault::Device,
        source + ": " + progress.failures.front() +
            "; try another driver or the host, and report this. The other "
            "kernels' results are in the database");
}

} // namespace tilewright::tuner

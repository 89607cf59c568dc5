// The contest for one kernel's fastest variant on one device, a trial at a
// time. A subclass says where the challengers come from.

#pragma once

#include "runtime/Base/Stopwatch.h"
#include "runtime/Database/DatabaseReader.h"
#include "tuner/Database/DatabaseWriter.h"
#include "tuner/Measure/Worker.h"

#include <map>
#include <set>

namespace tilewright::tuner {

/// What the contests of one run share.
struct Laboratory {
  Laboratory(const format::PackageT &package, Worker &worker,
             const std::filesystem::path &database);

  /// Throws an Error if they cannot be read, as they would then be overwritten.
  std::vector<Winner> winners(const format::KernelT &kernel);

  const format::PackageT &package;
  Worker &worker;
  DatabaseWriter database;
  DatabaseReader records;
};

class Contest {
public:
  Contest(Laboratory &lab, std::size_t kernel)
      : lab(lab), number(kernel), kernel(*lab.package.kernels[kernel]) {}
  virtual ~Contest() = default;
  Contest(const Contest &) = delete;
  Contest &operator=(const Contest &) = delete;

  /// The first call times the standard and the winner on record; each later one
  /// tries a variant that no run has tried. At most `room` trials will follow,
  /// this one included.
  void step(std::size_t room);

  /// Does the work for the next steps that needs no device, so that another
  /// tuner may have that meanwhile.
  void prepare(std::size_t room);
  /// The trials that follow each other.
  std::size_t turnLength() const;
  bool hasPreparedTrial() const { return !queued.variants.empty(); }

  /// What the first step will time first, so that it can be built ahead.
  Batch opening() {
    return {&kernel, {standardSeconds > 0 ? standard : makeStandard()}};
  }
  /// Counts time that was spent on that into the next trial's.
  void charge(double seconds) { owedSeconds += seconds; }

  /// The standard's time, in any unit that the run's contests share.
  virtual double estimatedCost() const = 0;

  bool hasStarted() const { return standardSeconds > 0 || finished; }
  bool isFinished() const { return finished; }
  /// Why the standard cannot be used on this device, if it cannot.
  const std::string &failure() const { return fault; }

  /// Whether some variant has taken the standard's place, and which.
  bool hasWinner() const {
    return !best.launches.empty() && best.checksum != standard.checksum;
  }
  const format::VariantT &leader() const { return best; }
  /// Gives the standard its place back, as the winner's true score is `score`.
  void overturn(double score);
  /// Takes in their trials and their winner. The device must be locked.
  void followOtherTuners();

  double defaultSeconds() const { return standardSeconds; }
  double bestSeconds() const { return standardSeconds * bestScore; }
  /// Of this run, and of earlier ones.
  std::size_t newTrials() const { return trials; }
  std::size_t oldTrials() const { return recalled; }
  /// Trials since the winner last changed, those of earlier runs included.
  std::size_t staleness() const { return fruitless; }

protected:
  /// Calls measureStandard() and open(), and then defends any incumbent.
  virtual void start() = 0;
  /// The problem that start() will take first, if it is slow to make.
  virtual std::shared_ptr<Problem> openingProblem() { return nullptr; }
  /// For a contest whose problem has only a sample of the answer: one that has
  /// it all, if that can be had.
  virtual std::shared_ptr<Problem> wholeProblem() { return nullptr; }
  virtual format::VariantT makeStandard() = 0;
  /// Up to `count` new challengers. None means that the contest is over.
  virtual std::vector<format::VariantT> propose(std::size_t count) = 0;
  /// Called after each challenger's trial, also one by another tuner.
  virtual void review(const std::string & /*schedule*/) {}

  /// The standard is what the kernel runs untuned. Later trials share `sample`.
  Measurement measureStandard(format::VariantT variant,
                              std::shared_ptr<Problem> sample);
  /// `name` is Trial::baseline. False if the standard failed, which is the end.
  bool open(const Measurement &first, std::string name);
  /// Brings in a variant that is in use. The first to hold against the standard
  /// leads, and later ones challenge it.
  void defend(format::VariantT incumbent);

  /// Times a variant closely against the standard, and only records that.
  void audition(const format::VariantT &variant);
  /// Records a challenger that has no code.
  void reject(const std::string &schedule, const std::string &reason);

  const DeviceInfo &device() const { return lab.worker.device(); }

  Laboratory &lab;
  std::size_t number;
  const format::KernelT &kernel;
  /// Schedules: all that were tried, and the time over the standard's of those
  /// that worked.
  std::set<std::string> tried;
  std::map<std::string, double> scores;
  /// Those tried, in the order of their first trials.
  std::vector<std::string> history;

private:
  /// Those of this contest that the database has gained since the last call.
  std::vector<Trial> readNewTrials();
  /// False if its schedule was tried before.
  bool remember(const Trial &trial);
  void recall();
  void refill(std::size_t room);
  void tryAnother(std::size_t room);
  void race(format::VariantT challenger);

  void adopt(std::shared_ptr<Problem> next);
  /// Ends the contest, as the standard cannot be used.
  void fail(const Measurement &verdict);
  Measurement measure(const format::VariantT &candidate,
                      const format::VariantT &rival, double effort,
                      Aim aim = Aim::Verdict);
  Trial record(const format::VariantT &variant, const Measurement &measurement,
               double score);
  void crown(format::VariantT variant, const Trial &trial, double score);

  std::shared_ptr<Problem> problem;
  format::VariantT standard;
  std::string baseline;
  Trial standardTrial;
  double standardSeconds = 0;
  format::VariantT best;
  double bestScore = 1;
  /// Schedules that have computed wrongly. A race may pass its next check.
  std::set<std::string> disqualified;
  std::int64_t lastRead = 0;
  /// Built, and not yet tried.
  Batch queued{&kernel};
  std::size_t trials = 0;
  std::size_t recalled = 0;
  std::size_t fruitless = 0;
  bool finished = false;
  std::string fault;
  /// Or since the step began.
  Stopwatch sinceRecord;
  double owedSeconds = 0;
};

} // namespace tilewright::tuner

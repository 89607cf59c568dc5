// Lists groups' tiles and teams, and the single changes between them.

#include "compiler/Schedule/CooperativeSpace.h"

#include "compiler/Schedule/GroupTile.h"
#include "compiler/Schedule/Team.h"
#include "compiler/Schedule/Winograd.h"

#include <bit>

namespace mlir::tw {
namespace {

constexpr int64_t maxSplit = 1024;
/// The fewest steps that are worth a part of a split.
constexpr int64_t shortestPart = 64;

/// The powers of two from `low` to `high`, but none past the first that covers
/// `extent`.
SmallVector<int64_t> sizes(int64_t low, int64_t high, int64_t extent) {
  SmallVector<int64_t> all{
      std::min<int64_t>(low, std::bit_ceil(uint64_t(extent)))};
  while (all.back() < extent && 2 * all.back() <= high)
    all.push_back(2 * all.back());
  return all;
}

/// Sets the size of the group to what the tiles need.
Schedule regrouped(Schedule schedule, const Profile &profile) {
  if (schedule.isTeamwork())
    schedule.group = std::max(schedule.group, schedule.team);
  else
    schedule.group =
        std::max<int64_t>(schedule.groupTile[0] / schedule.itemTile[0], 1) *
        std::max<int64_t>(schedule.groupTile[1] / schedule.itemTile[1], 1) *
        schedule.team * (schedule.matrix.empty() ? 1 : profile.subgroupSize);
  return schedule;
}

class Lister {
public:
  Lister(const Formula &formula, const Profile &profile)
      : formula(formula), profile(profile), base(Schedule::plain(formula)) {
    base.vectorWidth = profile.vectorWidth;
  }

  std::vector<Schedule> list(Depth depth) && {
    bool isDeep = depth == Depth::Deep;
    if (std::optional<AttentionView> view = viewAttention(formula);
        view && !isDeep)
      addAttentions(*view);
    if (findAttention(formula))
      return std::move(all);
    for (int64_t loop = Schedule::noLoop; loop < formula.parallelLoops;
         ++loop) {
      base.vectorLoop = loop;
      base.pack = !packableReads(formula, loop).empty();
      // Any other loop would scatter the output.
      if (!isDeep &&
          (loop + 1 == formula.parallelLoops || loop == Schedule::noLoop))
        addTeams();
      if (loop + 1 == formula.parallelLoops || base.pack)
        if (std::optional<MatrixView> view = viewProduct(formula, base))
          isDeep ? addDeepProducts(*view) : addProducts(*view);
    }
    return std::move(all);
  }

private:
  /// Splits only as far as the device has room for more groups, or a long sum
  /// needs.
  void addSplits(Schedule schedule, int64_t groups, int64_t steps,
                 int64_t longestPart) {
    int64_t room = 2 * profile.computeUnits * profile.unitItems /
                   std::max<int64_t>(schedule.group, 64);
    schedule.split = llvm::divideCeilSigned(steps, longestPart);
    do {
      all.push_back(schedule);
      schedule.split *= 2;
    } while (schedule.split * shortestPart <= steps &&
             schedule.split * groups <= room && schedule.split <= maxSplit);
  }

  /// Calls `add` for each group's tile of `schedule`'s item tile that makes a
  /// fair group.
  void forEachGroup(Schedule schedule, int64_t rows, int64_t columns,
                    function_ref<void(const Schedule &)> add) const {
    for (int64_t height :
         sizes(schedule.itemTile[0], 128, std::max(rows, schedule.itemTile[0])))
      for (int64_t width :
           sizes(schedule.itemTile[1], 128,
                 std::max(columns, 16 * schedule.itemTile[1]))) {
        schedule.groupTile[0] = height;
        schedule.groupTile[1] = width;
        schedule = regrouped(schedule, profile);
        if (schedule.group <= profile.maxGroupSize &&
            schedule.group >=
                std::min({profile.maxGroupSize, profile.subgroupSize,
                          16 * height / schedule.itemTile[0]}))
          add(schedule);
      }
  }

  /// Adds each group of `schedule`'s item tile that has at least `leastGroup`
  /// work-items, with its splits and by Winograd's method.
  void addGroups(const MatrixView &view, const Schedule &schedule,
                 int64_t leastGroup = 1) {
    constexpr int64_t longestPart = 8192;
    int64_t rows = view.rows.size();
    int64_t columns = view.columns.size();
    bool mayTransform = base.pack && matchConvolution(formula).has_value();
    forEachGroup(schedule, rows, columns, [&](const Schedule &whole) {
      if (whole.group < leastGroup)
        return;
      addSplits(whole,
                view.batch.size() *
                    llvm::divideCeilSigned(rows, whole.groupTile[0]) *
                    llvm::divideCeilSigned(columns, whole.groupTile[1]),
                view.steps.size(), longestPart);
      if (mayTransform)
        for (int64_t side : {2, 4})
          all.emplace_back(whole).winograd = side;
    });
  }

  /// Item tiles, each with the group's tile of the least depth that suits it.
  std::vector<Schedule> matrixTiles(const MatrixView &view) const {
    std::vector<Schedule> tiles;
    if (!halfUnder(view.left) || !halfUnder(view.right))
      return tiles;
    for (const auto &unit : profile.matrixShapes())
      for (auto [down, across] : {std::pair(1, 1), {1, 2}, {2, 2}, {2, 4}}) {
        Schedule &schedule = tiles.emplace_back(base);
        schedule.prefetch = true;
        schedule.vectorWidth = 4;
        schedule.matrix = unit;
        schedule.groupTile = {0, 0, 2 * unit[2]};
        schedule.itemTile = {down * unit[0], across * unit[1], unit[2]};
      }
    return tiles;
  }

  void addProducts(const MatrixView &view) {
    Schedule schedule = base;
    schedule.prefetch = true;
    // A GPU's compiler would spend registers on more, and a CPU saves its sums
    // at each round.
    int mostUnrolled =
        profile.kind == tilewright::format::DeviceKind::Cpu ? 16 : 4;
    for (int64_t steps : sizes(8, 16, view.steps.size()))
      for (int64_t height : sizes(4, 8, view.rows.size()))
        for (int64_t vectors : {1, 2}) {
          schedule.groupTile = {0, 0, steps};
          for (int64_t unrolled : {1, mostUnrolled}) {
            schedule.itemTile = {height, vectors * base.vectorWidth,
                                 std::min(steps, unrolled)};
            addGroups(view, schedule);
          }
        }
    for (const Schedule &tile : matrixTiles(view))
      addGroups(view, tile);
  }

  void addDeepProducts(const MatrixView &view) {
    constexpr int64_t shallowest = 32;
    constexpr int64_t leastGroupOfTeams = 128;
    if (view.steps.size() < shallowest)
      return;
    std::vector<Schedule> tiles = matrixTiles(view);
    for (Schedule &tile : tiles)
      tile.vectorWidth = 8;
    for (int64_t height : sizes(4, 8, view.rows.size()))
      for (int64_t vectors : {1, 2})
        tiles.emplace_back(base).itemTile = {height, vectors * base.vectorWidth,
                                             4};
    for (Schedule &schedule : tiles)
      for (int64_t steps : sizes(shallowest, 128, view.steps.size()))
        for (int64_t team : sizes(1, 16, steps / schedule.itemTile[2])) {
          schedule.prefetch = true;
          schedule.groupTile = {0, 0, steps};
          schedule.team = team;
          addGroups(view, schedule, team == 1 ? 1 : leastGroupOfTeams);
        }
  }

  void addAttentions(const AttentionView &view) {
    Schedule schedule = base;
    schedule.vectorWidth = std::min<int64_t>(base.vectorWidth, 4);
    int64_t rows = view.scores.rows.size();
    for (int64_t steps : {8, 16})
      for (int64_t height : sizes(2, 4, rows))
        for (int64_t keys : {2, 4})
          for (int64_t columns : sizes(16, 128, view.valueColumns.size())) {
            schedule.groupTile = {0, 0, steps, columns};
            schedule.itemTile = {height, keys, 2};
            forEachGroup(schedule, rows, view.scores.columns.size(),
                         [&](Schedule whole) {
                           whole.groupTile[3] =
                               std::max(columns, whole.groupTile[1] / keys);
                           all.push_back(whole);
                         });
          }
  }

  void addTeams() {
    Schedule schedule = base;
    schedule.team = 2;
    TeamPlan plan(formula, schedule);
    if (plan.reductions.empty())
      return;
    int64_t steps = 1;
    for (const Term *reduce : plan.reductions)
      steps = std::max(steps, formula.pointCount(reduce->loops));
    for (int64_t group :
         sizes(std::min<int64_t>(
                   64, std::bit_floor(uint64_t(profile.maxGroupSize))),
               profile.maxGroupSize, INT32_MAX))
      for (int64_t team : sizes(2, group, steps)) {
        schedule.group = group;
        schedule.team = team;
        for (bool subgroups : {false, true}) {
          schedule.subgroups = subgroups;
          addSplits(schedule, TeamPlan(formula, schedule).groups,
                    steps / team + 1, INT64_MAX / 2);
        }
      }
  }

  const Formula &formula;
  const Profile &profile;
  Schedule base;
  std::vector<Schedule> all;
};

} // namespace

std::vector<Schedule> cooperativeSchedules(const Formula &formula,
                                           const Profile &profile,
                                           Depth depth) {
  if (depth == Depth::Deep &&
      profile.kind == tilewright::format::DeviceKind::Cpu)
    return {};
  return Lister(formula, profile).list(depth);
}

std::vector<Schedule> cooperativeNeighbours(const Formula &formula,
                                            const Profile &profile,
                                            const Schedule &schedule) {
  std::vector<Schedule> all;
  auto add = [&](auto edit) {
    Schedule other = schedule;
    edit(other);
    if (other.isCooperative() && isLegalVectorWidth(other.vectorWidth) &&
        other.split <= maxSplit)
      all.push_back(regrouped(other, profile));
  };
  for (bool grows : {false, true}) {
    auto scale = [&](int64_t &size) {
      size = grows ? 2 * size : std::max<int64_t>(size / 2, 1);
    };
    for (size_t at : llvm::seq(schedule.groupTile.size()))
      add([&](Schedule &s) { scale(s.groupTile[at]); });
    for (size_t at : llvm::seq(schedule.itemTile.size())) {
      add([&](Schedule &s) { scale(s.itemTile[at]); });
      add([&](Schedule &s) {
        scale(s.itemTile[at]);
        scale(s.groupTile[at]);
      });
    }
    add([&](Schedule &s) { scale(s.split); });
    add([&](Schedule &s) { scale(s.vectorWidth); });
    add([&](Schedule &s) { scale(s.team); });
    if (schedule.isTeamwork())
      add([&](Schedule &s) { scale(s.group); });
    else
      for (size_t at : llvm::seq(schedule.itemTile.size()))
        // A team makes up for a narrower tile, or takes a deeper one.
        add([&](Schedule &s) {
          scale(s.team);
          s.groupTile[at] = std::max<int64_t>(
              at == 2 ? s.groupTile[at] * s.team / schedule.team
                      : s.groupTile[at] * schedule.team / s.team,
              1);
        });
  }
  add([](Schedule &s) { s.pack = !s.pack; });
  if (schedule.isTeamwork()) {
    add([](Schedule &s) { s.subgroups = !s.subgroups; });
    return all;
  }
  for (auto ahead : {std::pair(false, false), {true, false}, {false, true}})
    add([&](Schedule &s) { std::tie(s.prefetch, s.doubleBuffer) = ahead; });
  if (matchConvolution(formula))
    for (int64_t side : {0, 2, 4})
      add([&](Schedule &s) { s.winograd = side; });
  return all;
}

bool fitsDevice(const Formula &formula, const Profile &profile,
                const Schedule &schedule) {
  if (profile.isHost())
    return !schedule.isCooperative() && schedule.group == 1;
  if (schedule.isTeamwork())
    return TeamPlan(formula, schedule).localBytes <= profile.localMemoryBytes &&
           (!schedule.subgroups || !profile.subgroupFeature().empty());
  if (schedule.groupTile.empty())
    // Only a CPU has room for a task's large private arrays.
    return (profile.kind == tilewright::format::DeviceKind::Cpu &&
            !profile.isVulkan()) ||
           (schedule.winograd == 0 && !schedule.stageVectors &&
            !schedule.stageRows);
  return groupTileBytes(formula, schedule) <= profile.localMemoryBytes &&
         (schedule.matrix.empty() ||
          (llvm::is_contained(profile.matrixShapes(), schedule.matrix) &&
           regrouped(schedule, profile) == schedule));
}

} // namespace mlir::tw

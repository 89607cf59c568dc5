// How a kernel's loops are run. Every legal schedule of a formula computes the
// same result, within rounding.
//
// The parallel loops are cut into register tiles, whose elements a work-item
// computes together, sharing loads. A task, which is one work-item's share, is
// a block of such tiles. In a cooperative schedule, a work-group has a tile of
// its own or a team of work-items shares a task.

#pragma once

#include "compiler/Formula/Formula.h"

namespace mlir::tw {

constexpr int64_t maxTileSize = 256;
/// Of a task's own arrays. CPU drivers keep them on a thread's stack.
constexpr int64_t maxPrivateBytes = 1 << 20;

struct Schedule {
  static constexpr int64_t noLoop = -1;

  /// The parallel loop whose consecutive elements are the lanes of vectors. A
  /// reduction that does not vary along it uses its own innermost loop instead.
  int64_t vectorLoop = noLoop;
  /// A tile that is no multiple of this ends in narrower vectors.
  int64_t vectorWidth = 1;
  /// For each parallel loop, the most elements of a register tile. For each
  /// reduction loop, how many steps are unrolled; for an attention's keys, how
  /// many share a register tile.
  SmallVector<int64_t> tile;
  /// For each parallel loop, the most register tiles of a task.
  SmallVector<int64_t> block;
  /// How the loops nest in a task, outermost first. Reduction loops lie inside
  /// parallel ones wherever they stand.
  SmallVector<int64_t> order;
  /// How the parallel loops number the tasks, slowest first.
  SmallVector<int64_t> taskOrder;
  /// Work-items in a work-group.
  int64_t group = 1;
  /// Whether a reduction's constant operands are rearranged, at load, into the
  /// order in which tiles read them.
  bool pack = false;
  /// Whether tiles at borders get code of their own, so that the others need
  /// not test bounds.
  bool peel = false;
  /// Whether packed operands are fetched into the cache ahead of their use.
  bool prefetch = false;
  /// If not zero, the side of a Winograd patch; see Winograd.h.
  int64_t winograd = 0;
  /// If not zero, all a task's tiles take this many steps of the outermost
  /// reduction loop before any takes more; see Product.h.
  int64_t slice = 0;
  /// Whether a task first copies, into the order in which its tiles read it,
  /// the factor of a product that varies along the vector loop; and the other.
  bool stageVectors = false;
  bool stageRows = false;

  /// If not empty, the rows, columns and steps of a product that a work-group
  /// holds in local memory at once; see GroupTile.h. For an attention the
  /// columns are keys, and the columns of the values follow.
  SmallVector<int64_t, 4> groupTile;
  /// A work-item's rows and columns of that, and the steps that it unrolls.
  /// With `matrix`, a subgroup's.
  SmallVector<int64_t, 4> itemTile;
  /// If not empty, the rows, columns and steps of the matrix unit to use.
  SmallVector<int64_t, 4> matrix;
  /// Whether one copy of a group's tile is filled while the other is read. With
  /// `prefetch` instead, the next tile waits in registers.
  bool doubleBuffer = false;
  /// Work-items that share each task's reductions; see Team.h. With a group's
  /// tile, work-items or subgroups that share the steps of each item's tile.
  int64_t team = 1;
  /// Whether a team adds up within its subgroups first.
  bool subgroups = false;
  /// Work-groups that share each sum. A second launch adds their parts.
  int64_t split = 1;

  /// One scalar a task.
  static Schedule plain(const Formula &formula);
  static Schedule from(ScheduleAttr attribute);
  ScheduleAttr toAttribute(MLIRContext *context) const;

  /// The attribute's text, which is how packages and the database hold it.
  std::string print(MLIRContext *context) const;
  static std::optional<Schedule> parse(StringRef text, MLIRContext *context);

  bool operator==(const Schedule &) const = default;

  bool slicesOrStages() const {
    return slice != 0 || stageVectors || stageRows;
  }
  bool isCooperative() const { return !groupTile.empty() || team > 1; }
  /// Whether teams read global memory directly, with no group's tile.
  bool isTeamwork() const { return groupTile.empty() && team > 1; }
  /// Equal for schedules of one strategy, which the estimate can compare.
  auto strategy() const {
    return std::tuple(groupTile.empty(), matrix.empty(), winograd,
                      isTeamwork());
  }
  /// Equal for tiles of one strategy that have the same vectors, and rows
  /// within one doubling. A device tends to favour a shape for all its kernels.
  size_t shape() const;
  /// The elements along the vector loop that lie together once packed: those
  /// that one work-group reads side by side.
  int64_t panelWidth(const Formula &formula) const;
  /// The outermost reduction loop, or else `noLoop`.
  int64_t outermostStep() const;
  /// `loops` in nesting order.
  SmallVector<unsigned> nested(ArrayRef<unsigned> loops) const;
  /// The widths of the vectors, or the ones, that `size` elements along `loop`
  /// are computed in.
  SmallVector<int64_t> pieces(unsigned loop, int64_t size) const;
  /// Whether `reduce` makes vectors of its innermost loop.
  bool vectorisesWithin(const Formula &formula, const Term &reduce) const;
};

/// The reads that `pack` rearranges when vectors lie along `vectorLoop`.
SmallVector<const Term *> packableReads(const Formula &formula,
                                        int64_t vectorLoop);

/// The reads under an attention's scores that are copied to private memory
/// first: those that every key repeats, and that vectors would have to gather.
SmallVector<const Term *> stagedReads(const Formula &formula,
                                      const Schedule &schedule,
                                      const Term &attend);

/// Why `schedule` cannot run `formula`, or nothing if it can.
std::optional<std::string> findFlaw(const Formula &formula,
                                    const Schedule &schedule);

} // namespace mlir::tw

// A group's product, always packed and never split, with a patch's side.

#include "compiler/Strategies/GroupWinograd/GroupWinograd.h"

namespace mlir::tw {

Schedule makeGroupWinograd() { return GroupWinograd(); }

Knobs GroupWinograd::knobs() {
  Knobs all = GroupProduct::knobs();
  llvm::erase_if(all, [](const Knob &knob) {
    return knob.name == "pack" || knob.name == "split";
  });
  all.push_back(
      Knob{"side", &side, Knob::PowerOfTwo}.within(1, 4).weighing(0.1));
  return all;
}

Flaw GroupWinograd::findFlaw(const Formula &formula) const {
  if (Flaw flaw = findWinogradFlaw(formula, side))
    return flaw;
  if (matchConvolution(formula)->feature != vectorLoop || split > 1)
    return "expected vectors along the features, and no split, for Winograd";
  return GroupProduct::findFlaw(formula);
}

Schedules GroupWinograd::itemTiles(const ScheduleSpace &space,
                                   const MatrixView &view, bool isDeep) const {
  Schedules all;
  if (isDeep || !matchConvolution(space.formula))
    return all;
  GroupWinograd patched = *this;
  for (int64_t size : {2, 4}) {
    patched.side = size;
    llvm::append_range(all,
                       patched.GroupProduct::itemTiles(space, view, false));
  }
  return all;
}

double GroupWinograd::estimate(const Formula &formula,
                               const Profile &profile) const {
  WinogradPlan sizes = patches(formula);
  MatrixView view = *viewProduct(formula, vectorLoop);
  view.rows.loops = {sizes.conv.spatial[1]};
  view.rows.extents = {sizes.patches};
  view.steps = Axis(formula, sizes.conv.channel);
  GpuWork work = workOf(formula, profile, view);
  double points = sizes.points();
  work.groups *= points;
  return work.cycles(localBytes(formula)) +
         work.streaming(view.rows.size() * sizes.channels, 2 * points,
                        8 * points) +
         work.streaming(view.rows.size() * view.columns.size(), 1.5 * points,
                        6 * points);
}

} // namespace mlir::tw

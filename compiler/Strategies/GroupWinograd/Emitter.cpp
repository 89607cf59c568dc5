// Winograd's method in four launches, with scratch laid out by point, patch
// and channel or feature:
//
// 1. Transform each channel of each patch.
// 2. Sum each patch's energies over its channels, which shows any outlier.
// 3. Take a matrix product at each point of the transformed patch.
// 4. Transform each feature of each patch back.

#include "compiler/Kernel/Launches.h"
#include "compiler/Strategies/GroupProduct/TileProduct.h"
#include "compiler/Strategies/GroupWinograd/GroupWinograd.h"
#include "compiler/Strategies/Winograd/Patches.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tw {
namespace {

/// Tested in the bits, which no driver's arithmetic can assume away.
Value isInfiniteOrNaN(CodeBuilder &code, Value x) {
  ImplicitLocOpBuilder &b = code.builder;
  Value exponent = code.constant(b.getI32IntegerAttr(0x7f800000));
  Value bits = arith::BitcastOp::create(b, b.getI32Type(), x);
  return arith::CmpIOp::create(b, arith::CmpIPredicate::eq,
                               arith::AndIOp::create(b, bits, exponent),
                               exponent);
}

class Emitter {
public:
  Emitter(Launches &launches, const GroupWinograd &schedule)
      : launches(launches), plan(schedule.patches(launches.formula)),
        conv(plan.conv), features(plan.features),
        product(schedule, plan.patches, features),
        inputs(launches.addScratch(conv.sum->type,
                                   (plan.points() + plan.energies()) *
                                       plan.patches * plan.channels)),
        energies(launches.addScratch(conv.sum->type,
                                     plan.energies() * plan.patches)),
        products(launches.addScratch(conv.sum->type,
                                     plan.points() * plan.patches * features)) {
  }

  void run() {
    launches.addTasks(inputs, plan.patches * plan.channels,
                      std::bind_front(&Emitter::transformInputs, this));
    launches.addTasks(energies, plan.energies() * plan.patches,
                      std::bind_front(&Emitter::sumEnergies, this));
    launches.addGroups(products, plan.points() * product.groups(),
                       std::bind_front(&Emitter::multiply, this));
    launches.addTasks(launches.output(), plan.patches * features,
                      std::bind_front(&Emitter::transformProducts, this));
  }

private:
  void transformInputs(TermEmitter &terms, const Index &task) {
    WinogradPatches patches(terms, plan, 1);
    Point corner = patches.cornerOf(task.floorDiv(plan.channels));
    corner[conv.channel] = task.mod(plan.channels);
    auto store = [&](int64_t plane, Value value) {
      terms.code.store(terms.code.argument(inputs),
                       task + plane * plan.patches * plan.channels, value);
    };
    for (auto [which, energy] :
         llvm::enumerate(patches.transformInput(corner, store)))
      store(plan.points() + int64_t(which), energy);
  }

  void sumEnergies(TermEmitter &terms, const Index &task) {
    CodeBuilder &code = terms.code;
    Index first = (task + plan.points() * plan.patches) * plan.channels;
    Values sum = code.inChunks(
        plan.channels, 1, {code.constant(conv.sum->constant)},
        [&](const Index &channel, int64_t, const Values &partial) {
          return Values{arith::AddFOp::create(
              code.builder, partial[0],
              code.load(code.argument(inputs), first + channel))};
        });
    code.store(code.argument(energies), task, sum[0]);
  }

  void multiply(TermEmitter &terms, const Index &group, const Index &item) {
    CodeBuilder &code = terms.code;
    Index point = group.floorDiv(product.groups());
    auto lines = [&](unsigned array, const Index &first, int64_t stride) {
      return [=, &code](const Index &step) {
        return code.load(code.argument(array), first + step * stride);
      };
    };
    Factor left{conv.sum->type,
                plan.patches,
                plan.channels,
                true,
                plan.channels,
                [&](const Index &patch) {
                  return lines(inputs,
                               (point * plan.patches + patch) * plan.channels,
                               1);
                }};
    Factor right{conv.sum->type,
                 features,
                 plan.channels,
                 false,
                 plan.columns,
                 [&](const Index &feature) {
                   Index panel =
                       feature.floorDiv(plan.columns) * plan.points() + point;
                   return lines(conv.weights->input,
                                panel * (plan.channels * plan.columns) +
                                    feature.mod(plan.columns),
                                plan.columns);
                 }};
    product.emit(
        terms, group.mod(product.groups()), item, 0, left, right, features,
        [&](const Index &patch, const Index &feature, Value sums) {
          code.store(code.argument(products),
                     (point * plan.patches + patch) * features + feature, sums);
        });
  }

  void transformProducts(TermEmitter &terms, const Index &task) {
    CodeBuilder &code = terms.code;
    WinogradPatches patches(terms, plan, 1);
    Point corner = patches.cornerOf(task.floorDiv(features));
    Index feature = corner[conv.feature] = task.mod(features);
    Value holdsOutlier = patches.holdsOutlier(corner, [&](int64_t which) {
      return code.load(code.argument(energies),
                       task.floorDiv(features) + which * plan.patches);
    });
    auto transform = [&] {
      return Values{isInfiniteOrNaN(
          code, patches.storeOutputs(corner, [&](int64_t point) {
            return code.load(code.argument(products),
                             task + point * plan.patches * features);
          }))};
    };
    Values isSpoilt = code.branch(
        holdsOutlier, [&] { return Values{holdsOutlier}; }, transform);
    code.when(isSpoilt[0], [&] {
      code.forEach(plan.side * plan.side, [&](const Index &at) {
        patches.storeDirectly(
            patches.moved(corner, at.floorDiv(plan.side), at.mod(plan.side)),
            feature.floorDiv(plan.columns), feature.mod(plan.columns));
      });
    });
  }

  Launches &launches;
  WinogradPlan plan;
  const Convolution &conv;
  int64_t features;
  MatrixProduct product;
  /// The planes of the transformed inputs, and then those of their energies.
  unsigned inputs;
  unsigned energies;
  unsigned products;
};

} // namespace

PackedFormula GroupWinograd::pack(const Formula &formula) const {
  return packForWinograd(formula, patches(formula));
}

void GroupWinograd::emit(Launches &launches) const {
  Emitter(launches, *this).run();
}

} // namespace mlir::tw

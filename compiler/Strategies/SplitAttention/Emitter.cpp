// A part leaves a record for each query: its weighted values, then its largest
// score, and the sum of its scores' powers relative to that.

#include "compiler/Formula/Scalar.h"
#include "compiler/Kernel/Approximations.h"
#include "compiler/Kernel/Outlet.h"
#include "compiler/Strategies/SplitAttention/SplitAttention.h"
#include "compiler/Target/Number.h"

namespace mlir::tw {
namespace {

/// The vectors of sums that are in registers at once.
constexpr int64_t heldVectors = 12;

struct Records {
  Records(const Formula &formula, const SplitView &view,
          const SplitAttention &schedule)
      : parts(Extent::max(formula.extents[view.key].ceilDiv(schedule.keys), 1)),
        columns(formula.size(view.column)), queries(view.queries.size()),
        size(columns + std::max<int64_t>(schedule.vectorWidth, 2)) {}

  Index start(const Index &head, const Index &part, const Index &query) const {
    return ((head * parts + part) * queries + query) * size;
  }

  Extent parts;
  int64_t columns;
  int64_t queries;
  int64_t size;
  unsigned array = 0;
};

class SplitEmitter {
public:
  SplitEmitter(TermEmitter &terms, const SplitAttention &schedule,
               const Records &records, const Index &head)
      : terms(terms), code(terms.code), formula(terms.formula),
        view(*SplitView::of(formula)), schedule(schedule), records(records),
        width(schedule.vectorWidth), head(head),
        memory(code.argument(records.array)), origin(formula.loopCount()) {
    terms.place(origin, view.heads, head);
  }

  void takePart(const Index &number) {
    part = number;
    scores = code.allocate(view.attend->type, records.queries * schedule.keys);
    code.forEach(records.queries * schedule.keys / width, [&](const Index &at) {
      code.store(scores, at * width + lanes(width), constant(-HUGE_VAL));
    });
    const Term *score = view.attend->operands[0];
    forEachKey({},
               [&](const Index &key, ArrayRef<Point> points, const Values &) {
                 fetchAhead(score, points.front());
                 terms.hoistReductions(score, points, {});
                 for (auto [query, point] : llvm::enumerate(points))
                   code.store(scores, key + int64_t(query) * schedule.keys,
                              terms.value(score, point));
                 return Values();
               });
    code.forEach(records.queries, [&](const Index &query) { weigh(query); });
    forEachStrip(std::max<int64_t>(heldVectors / records.queries, 1),
                 std::bind_front(&SplitEmitter::addValues, this));
  }

  void combine(const Index &query) {
    auto field = [&](const Index &number, const Index &offset) {
      return Number(
          code, code.load(memory, records.start(head, number, query) + offset));
    };
    Number base =
        baseFor(fold(records.parts, constant(-HUGE_VAL),
                     [&](const Index &number, const Number &top) {
                       return larger(field(number, records.columns), top);
                     }));
    terms.place(origin, view.queries, query);
    forEachStrip(heldVectors, [&](ArrayRef<Index> columns) {
      Values sums(columns.size(), constant(0, width));
      sums.push_back(constant(0));
      sums = code.inChunks(
          records.parts, 1, sums,
          [&](const Index &number, int64_t, Values now) {
            Value factor =
                emitWeight(code, field(number, records.columns) - base);
            for (auto [at, sum] : llvm::enumerate(now))
              sum = code.multiplyAdd(factor,
                                     field(number, at < columns.size()
                                                       ? columns[at]
                                                       : records.columns + 1),
                                     sum);
            return now;
          });
      Number total(code, code.widen(sums.back(), width));
      Number inverse(code, inverseOfSum(terms, *view.attend, total));
      for (auto [column, sum] : llvm::zip(columns, sums)) {
        Point point = origin;
        point[view.column] = column;
        Number mean = Number(code, sum) * inverse;
        terms.define(view.attend, point,
                     view.attend->zeroesNaN ? (total > 0).choose(mean, 0)
                                            : mean);
        terms.storeResult(point);
      }
    });
  }

private:
  Number constant(double value, int64_t count = 1) {
    return {code, code.widen(code.constant(code.builder.getFloatAttr(
                                 view.attend->type, value)),
                             count)};
  }

  /// A NaN is passed over here, and reaches the sum through its power.
  static Number larger(const Number &x, const Number &top) {
    return (x > top).choose(x, top);
  }
  /// Scores that are all masked must not have an infinity subtracted.
  static Number baseFor(const Number &top) {
    return top.equals(-HUGE_VAL).choose(top.like(0), top);
  }

  Number fold(const Extent &count, const Number &start,
              function_ref<Number(const Index &, const Number &)> step) {
    return {code,
            code.inChunks(count, 1, {start},
                          [&](const Index &at, int64_t, const Values &now) {
                            return Values{step(at, {code, now[0]})};
                          })[0]};
  }

  /// `body` gets the key's number in the part, and its point for each query.
  Values forEachKey(
      const Values &carried,
      function_ref<Values(const Index &, ArrayRef<Point>, const Values &)>
          body) {
    Index first = part * schedule.keys;
    const Extent &length = formula.extents[view.key];
    Value count =
        code.emit((Index(length) - first).clampedBelow(schedule.keys + 1));
    auto visit = [&](Value step, const Values &now) {
      Index key = code.bind(step, schedule.keys);
      SmallVector<Point> points(records.queries, origin);
      for (auto [query, point] : llvm::enumerate(points)) {
        terms.place(point, view.queries, int64_t(query));
        point[view.key] = first + key;
      }
      return body(key, points, now);
    };
    return code.loop(code.emit(0), count, carried, visit, schedule.keys);
  }

  /// Gives `body` the values' columns, up to `vectors` at a time.
  void forEachStrip(int64_t vectors, function_ref<void(ArrayRef<Index>)> body) {
    code.inChunks(records.columns / width, vectors, {},
                  [&](const Index &first, int64_t count, const Values &) {
                    Indices columns;
                    for (int64_t vector : llvm::seq(count))
                      columns.push_back((first + vector) * width +
                                        lanes(width));
                    body(columns);
                    return Values();
                  });
  }

  /// The rows that `root` will read a part later.
  void fetchAhead(const Term *root, Point point, int64_t count = 0) {
    point[view.key] = point[view.key] + schedule.keys;
    for (const Term *read : termsUnder(root, Term::Kind::Read)) {
      if (!schedule.prefetch || !read->dependsOn(view.key) ||
          !read->lookups.empty())
        continue;
      int64_t elements = count;
      for (unsigned loop : read->freeLoops)
        if (loop >= formula.parallelLoops && loop != view.key &&
            read->index.stride(loop) == 1 && !formula.isOpen(loop))
          elements = formula.size(loop);
      Index ahead = read->index.substitute(point);
      // Where the heads' rows lie between each other's, the part's tasks each
      // fetch one stretch of it, as memory delivers those faster.
      if (Extent step = view.heads.extent() * elements;
          read->index.stride(view.key) == step)
        ahead = (part + 1) * (step * schedule.keys) +
                (head * schedule.keys + point[view.key] -
                 (part + 1) * schedule.keys) *
                    elements;
      for (int64_t at = 0; at < elements;
           at += cacheLineBytes / int64_t(storageBytes(read->type)))
        code.prefetch(code.argument(read->input), ahead + at);
    }
  }

  /// Replaces a query's scores by their powers.
  void weigh(const Index &query) {
    auto place = [&](const Index &vector) {
      return query * schedule.keys + vector * width + lanes(width);
    };
    auto across = [&](const Number &x, auto combine) {
      return Number(code, code.acrossLanes(x, [&](Value a, Value b) -> Value {
        return combine(Number(code, a), Number(code, b));
      }));
    };
    int64_t vectors = schedule.keys / width;
    Number top =
        across(fold(vectors, constant(-HUGE_VAL, width),
                    [&](const Index &at, const Number &tops) {
                      return larger({code, code.load(scores, place(at))}, tops);
                    }),
               larger);
    Number base(code, code.widen(baseFor(top), width));
    Number sums = fold(vectors, constant(0, width),
                       [&](const Index &at, const Number &partial) {
                         Number score(code, code.load(scores, place(at)));
                         Number power(code, emitWeight(code, score - base));
                         code.store(scores, place(at), power);
                         return partial + power;
                       });
    Index record = records.start(head, part, query) + records.columns;
    code.store(memory, record, top);
    code.store(memory, record + 1, across(sums, std::plus()));
  }

  void addValues(ArrayRef<Index> columns) {
    const Term *value = view.attend->operands[1];
    Values sums = forEachKey(
        Values(records.queries * columns.size(), constant(0, width)),
        [&](const Index &key, ArrayRef<Point> points, Values now) {
          Point row = points.front();
          row[view.column] = columns.front().substitute(laneVariable, 0);
          fetchAhead(value, row, std::ssize(columns) * width);
          Value *sum = now.begin();
          for (int64_t query : llvm::seq(records.queries)) {
            Value weight = code.load(scores, key + query * schedule.keys);
            for (const Index &column : columns) {
              row[view.column] = column;
              *sum = code.multiplyAdd(weight, terms.value(value, row), *sum);
              ++sum;
            }
          }
          return now;
        });
    const Value *sum = sums.begin();
    for (int64_t query : llvm::seq(records.queries))
      for (const Index &column : columns)
        code.store(memory, records.start(head, part, query) + column, *sum++);
  }

  TermEmitter &terms;
  CodeBuilder &code;
  const Formula &formula;
  SplitView view;
  const SplitAttention &schedule;
  const Records &records;
  int64_t width;
  Index head;
  Value memory;
  /// The task's place along the heads.
  Point origin;
  Index part;
  /// For each query, those of the part's keys.
  Value scores;
};

} // namespace

/// The heads of a part follow each other, as they do in a cache.
void SplitAttention::emit(Launches &launches) const {
  SplitView view = *SplitView::of(launches.formula);
  Records records(launches.formula, view, *this);
  Extent heads = view.heads.extent();
  records.array = launches.addScratch(view.attend->type,
                                      heads * records.parts *
                                          (records.queries * records.size));
  launches.addTasks(
      records.array, records.parts * heads,
      [&](TermEmitter &terms, const Index &task) {
        SplitEmitter(terms, *this, records, task.mod(heads))
            .takePart(terms.code.within(task.floorDiv(heads), records.parts));
      });
  launches.addTasks(launches.output(), heads * records.queries,
                    [&](TermEmitter &terms, const Index &task) {
                      SplitEmitter(terms, *this, records,
                                   task.floorDiv(records.queries))
                          .combine(task.mod(records.queries));
                    });
}

} // namespace mlir::tw

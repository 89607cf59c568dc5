// Adding a member costs its own size, and no wait: its place is an extent.

#include "compiler/Import/Builder/Lists.h"

#include "compiler/Import/Builder/Arithmetic.h"
#include "compiler/Import/Builder/Checks.h"
#include "compiler/Import/Builder/Reductions.h"
#include "compiler/Import/Builder/Scatter.h"
#include "compiler/Import/Builder/Selection.h"
#include "compiler/Import/Builder/Views.h"

namespace mlir::tw {
namespace {

using enum ElementType;

/// The elements of a row, which a vector copies at once.
constexpr int64_t width = 16;

Tensor positions(Graph &graph, const Extent &count) {
  return promote(iota(graph, count), I32);
}

/// A vector, or each row of a matrix, as whole rows.
Tensor inRows(const Tensor &x) {
  Tensor rows = grouped(x, x.rank() - 1, width, 0);
  return x.rank() == 1 ? rows : joinAxes(rows, 0);
}

Tensor rowsOf(const Tensor &member) {
  return inRows(reshape(member, member.elements()));
}

Tensor entryOf(const Tensor &member, const Tensor &firstRow) {
  Tensor extents = member.graph().shapeValues.hold(
      {member.rank()}, member.shape(), /*isLong=*/false);
  return unsqueeze(concat({reshape(firstRow, {1}), extents}, 0), 0);
}

/// `store` with `added` from row `used` on.
Tensor extended(const Tensor &store, const Extent &used, const Tensor &added) {
  Graph &graph = store.graph();
  if (added.isEmpty())
    return store;
  Extent needed = used + added.extent(0);
  Tensor roomy =
      choose(graph, Extent::max(needed - store.extent(0), 0), [&](bool grows) {
        return Bundle{{grows ? padAxis(store, 0, 0, needed + width) : store}};
      }).tensors.front();
  Tensor targets = positions(graph, added.extent(0)) + given(graph, used);
  return scatterInPlace(roomy, unsqueeze(targets, 1), added, 0);
}

Tensor column(const Tensor &table, int64_t which) {
  return squeeze(slice(table, 1, which, 1), 1);
}

/// The extents before `axis` and after it.
std::pair<Extent, Extent> around(ArrayRef<Extent> shape, int64_t axis) {
  return {productOf(shape.take_front(axis)),
          productOf(shape.drop_front(axis + 1))};
}

/// Zero for one that the members differ in.
Shape entryShape(const ListForm &form) {
  Shape shape;
  for (const std::optional<Extent> &extent : form.extents)
    shape.push_back(extent.value_or(0));
  return shape;
}

} // namespace

ListForm ListForm::of(const Tensor &member) {
  ListForm form{member.type()};
  llvm::append_range(form.extents, member.shape());
  return form;
}

ListForm ListForm::with(const ListForm &other, Facts &facts) const {
  require(type == other.type && extents.size() == other.extents.size(),
          "a sequence whose length depends on the run must hold tensors of one "
          "type and rank");
  ListForm both = *this;
  for (auto [own, theirs] : llvm::zip_equal(both.extents, other.extents))
    if (own && !(theirs && facts.equal(*own, *theirs)))
      own.reset();
  return both;
}

List::List(Graph &graph, const ListForm &form, ArrayRef<Tensor> members)
    : common(form), count(members.size()) {
  SmallVector<Tensor> parts{graph.fill(form.type, {0, width}, {})};
  SmallVector<Tensor> listed{graph.fill(I32, {0, form.extents.size() + 1}, {})};
  for (const Tensor &member : members) {
    parts.push_back(rowsOf(member));
    if (!form.isUniform())
      listed.push_back(entryOf(member, graph.number(I32, rows)));
    rows += parts.back().extent(0);
  }
  store = concat(parts, 0);
  table = form.isUniform() ? Tensor() : concat(listed, 0);
}

List List::unstack(const Tensor &x) {
  List list;
  list.common = ListForm::of(x);
  list.common.extents.erase(list.common.extents.begin());
  list.count = x.extent(0);
  list.store =
      inRows(reshape(x, {list.count, productOf(entryShape(list.common))}));
  list.rows = list.store.extent(0);
  return list;
}

List List::split(const Tensor &x, int64_t axis, const Tensor &lengths) {
  Graph &graph = x.graph();
  auto [outer, inner] = around(x.shape(), axis);
  Tensor sizes =
      convert(checkedWithin(lengths, 0, x.extent(axis), "sizes"), I32);
  Tensor ownRows = (sizes * (outer * inner) + (width - 1)) / width;
  Shape totals =
      readCounts({{sum(ownRows, 0), x.elements().typical() / width + 1},
                  {sum(sizes, 0), x.extent(axis).typical()}});
  graph.needEqual(totals[1], x.extent(axis),
                  "its parts add up to {0}, but the axis has {1}");
  Tensor ends = scan(Combiner::Sum, ownRows, 0);
  Tensor starts = scan(Combiner::Sum, sizes, 0) - sizes;

  Tensor row = unsqueeze(positions(graph, totals[0]), 1);
  Tensor member = countUpTo(ends, row);
  Tensor element = (row - gather(ends - ownRows, member, 0)) * width +
                   positions(graph, width);
  Tensor stretch = gather(sizes, member, 0) * inner;
  Tensor source = element / stretch * (x.extent(axis) * inner) +
                  gather(starts, member, 0) * inner + element % stretch;

  List list;
  list.common = ListForm::of(x);
  list.common.extents[axis].reset();
  list.count = sizes.extent(0);
  list.rows = totals[0];
  list.store = gather(reshape(x, x.elements()), source, 0);
  Tensor entry = entryOf(x, graph.scalar(I32, 0));
  Tensor which = positionsAlong(entry, 1);
  list.table = where(equal(which, 0), unsqueeze(ends - ownRows, 1),
                     where(equal(which, axis + 1), unsqueeze(sizes, 1), entry));
  return list;
}

Tensor List::entries() const {
  if (table)
    return slice(table, 0, 0, count);
  Graph &graph = store.graph();
  Shape entry = entryShape(common);
  Extent each = productOf(entry).ceilDiv(width);
  entry.insert(entry.begin(), 0);
  Tensor row = graph.shapeValues.hold({entry.size()}, entry, /*isLong=*/false);
  return where(equal(positionsAlong(row, 0), 0),
               unsqueeze(positions(graph, count), 1) * each, row);
}

List List::in(const ListForm &form) const {
  List list = *this;
  list.common = form;
  if (!form.isUniform() && !table)
    list.table = entries();
  return list;
}

List List::appended(const Tensor &member) const {
  Graph &graph = member.graph();
  List list = in(common.with(ListForm::of(member), graph.facts));
  Tensor added = rowsOf(member);
  list.store = extended(store, rows, added);
  if (list.table)
    list.table =
        extended(list.table, count, entryOf(member, given(graph, rows)));
  list.rows += added.extent(0);
  list.count += 1;
  return list;
}

Tensor List::at(const Tensor &position) const {
  Graph &graph = store.graph();
  Tensor index = reshape(positionsIn(count, position), {});
  Shape shape = entryShape(common);
  Tensor entry = table ? gather(table, index, 0) : Tensor();
  SmallVector<Count> unknown;
  for (auto [axis, extent] : llvm::enumerate(common.extents))
    if (!extent)
      unknown.push_back({slice(entry, 0, axis + 1, 1)});
  Shape found = readCounts(unknown);
  for (auto [extent, known] :
       llvm::zip_equal(llvm::reverse(shape), llvm::reverse(common.extents)))
    if (!known)
      extent = found.pop_back_val();
  Extent elements = elementsIn(shape);
  Extent each = elements.ceilDiv(width);
  Tensor first = table ? slice(entry, 0, 0, 1) : index * each;
  Tensor own = joinAxes(gather(store, positions(graph, each) + first, 0), 0);
  return reshape(sliceUnchecked(own, 0, 0, elements), shape);
}

List List::alikeBut(std::optional<int64_t> axis) const {
  List list = *this;
  for (auto [at, extent] : llvm::enumerate(list.common.extents)) {
    if (extent || axis == int64_t(at))
      continue;
    Tensor sizes = column(entries(), at + 1);
    Tensor largest = maximum(max(sizes, 0), 0);
    Shape range = readCounts({{largest}, {minimum(min(sizes, 0), largest)}});
    store.graph().needEqual(
        range[1], range[0],
        "it cannot join tensors with dimensions of {0} and {1}");
    extent = range[0];
  }
  return list;
}

Tensor List::stacked() const {
  Shape shape = entryShape(alikeBut(std::nullopt).common);
  Extent elements = elementsIn(shape);
  Extent each = elements.ceilDiv(width);
  Tensor all = reshape(slice(store, 0, 0, count * each), {count, each * width});
  shape.insert(shape.begin(), count);
  return reshape(sliceUnchecked(all, 1, 0, elements), shape);
}

Tensor List::joined(int64_t axis) const {
  int64_t rank = std::ssize(common.extents);
  require(axis >= -rank && axis < rank,
          "axis {} is out of range for {} dimensions", axis, rank);
  axis = llvm::mod(axis, rank);
  if (common.extents[axis]) {
    Axes order = llvm::to_vector(llvm::seq<int64_t>(1, rank + 1));
    order.insert(order.begin() + axis, 0);
    return joinAxes(transpose(stacked(), order), axis);
  }
  Graph &graph = store.graph();
  Shape shape = entryShape(alikeBut(axis).common);
  auto [outer, inner] = around(shape, axis);
  Tensor lengths = column(entries(), axis + 1);
  shape[axis] = readCount({sum(lengths, 0), 128});
  Tensor ends = scan(Combiner::Sum, lengths, 0);
  Tensor place = unsqueeze(positions(graph, shape[axis]), 1);
  Tensor member = countUpTo(ends, place);
  Tensor within =
      alongAxis(positions(graph, outer), 0, 3) * gather(lengths, member, 0) +
      place - gather(ends - lengths, member, 0);
  Tensor source = gather(column(entries(), 0), member, 0) * width +
                  within * inner + positions(graph, inner);
  return reshape(gather(joinAxes(store, 0), source, 0), shape);
}

void List::addTo(Bundle &bundle) const {
  bundle.tensors.push_back(store);
  if (table)
    bundle.tensors.push_back(table);
  bundle.extents.append({count, rows});
}

List List::takeFrom(ArrayRef<Tensor> &tensors,
                    ArrayRef<Extent> &extents) const {
  List list = *this;
  list.store = tensors.consume_front();
  if (table)
    list.table = tensors.consume_front();
  list.count = extents.consume_front();
  list.rows = extents.consume_front();
  return list;
}

} // namespace mlir::tw

// Matrix products, Einstein sums and determinants.

#include "compiler/Formula/Attention.h"
#include "compiler/Graph/TensorOps.h"
#include "compiler/Import/Operators/IntegerProducts.h"
#include "compiler/Import/Operators/Operators.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::tw {
namespace {

/// An integer tensor is scaled as floats.
Tensor scaled(const Tensor &x, double factor) {
  if (factor == 1)
    return x;
  if (isFloat(x.type()))
    return x * factor;
  return convert(convert(x, ElementType::F64) * factor, x.type());
}

Tensor importGemm(const Node &node) {
  auto matrix = [&](size_t position, StringRef transposed) {
    Tensor x = node.input(position);
    require(x.rank() == 2, "expected a matrix, found {}", spell(x.shape()));
    return node.flag(transposed) ? transpose(x, {1, 0}) : x;
  };
  Tensor a = matrix(0, "transA");
  Tensor b = matrix(1, "transB");
  Tensor y = node.flag("transA")
                 ? Tensor()
                 : multiplyDequantized(a, node.input(1), node.flag("transB"));
  y = scaled(y ? y : matmul(a, keptNarrow(b)), node.real("alpha", 1));
  Tensor c = node.optionalInput(2);
  double beta = node.real("beta", 1);
  return c && beta != 0 ? y + scaled(c, beta) : y;
}

/// `x` as it was before a Cast rounded it to its 16-bit float type, if one did.
Tensor beforeRounding(const Tensor &x) {
  auto sourceOf = [](Value tensor, auto isCast) -> Value {
    auto op = tensor ? tensor.getDefiningOp<linalg::GenericOp>() : nullptr;
    return op && op.getBody()->getOperations().size() == 2 &&
                   isCast(op.getBody()->front())
               ? op.getInputs().front()
               : nullptr;
  };
  Value source = sourceOf(sourceOf(x.value(), llvm::IsaPred<arith::ExtFOp>),
                          llvm::IsaPred<arith::TruncFOp>);
  bool isNarrow = x.type() == ElementType::F16 || x.type() == ElementType::BF16;
  return isNarrow && source && source.getType() == x.value().getType()
             ? Tensor(x.graph(), source, x.type())
             : Tensor();
}

/// The two factors of `x`, if it is a constant number times a view of what must
/// be in memory anyway, as a cache is.
std::optional<std::array<Tensor, 2>> asScaledView(const Tensor &x) {
  auto op = x.value().getDefiningOp<linalg::GenericOp>();
  if (!op || op.getNumDpsInputs() != 2 || isReduction(op) ||
      !llvm::hasNItems(*op.getBody(), 2) ||
      !isa<arith::MulFOp>(op.getBody()->front()))
    return std::nullopt;
  Value source = op.getInputs()[0];
  Tensor factor(x.graph(), op.getInputs()[1], x.type());
  if (source.getType() != x.value().getType() ||
      !op.getIndexingMapsArray()[0].isIdentity() || factor.elements() != 1)
    return std::nullopt;
  Value stored = source;
  while (stored.getDefiningOp() && isView(stored.getDefiningOp()))
    stored = stored.getDefiningOp()->getOperand(0);
  if (!x.graph().made.appendings.contains(stored) || !factor.isConstant() ||
      std::abs(std::log2(std::abs(factor.reals().front()))) > 8)
    return std::nullopt;
  return std::array{Tensor(x.graph(), source, x.type()), reshape(factor, {})};
}

Tensor importMatMul(const Node &node) {
  if (Tensor y = multiplyDequantized(node.input(0), node.input(1)))
    return y;
  // PyTorch scales an attention's keys, which would copy all of their cache.
  if (auto factors = asScaledView(node.input(1)))
    return matmul(node.input(0) * (*factors)[1], (*factors)[0]);
  // Half-precision exports take a softmax in f32 and round it, which would keep
  // the attention from being one kernel.
  if (Tensor weights = beforeRounding(node.input(0)))
    if (Tensor product = matmul(weights, node.input(1));
        multipliesSoftmax(product.value().getDefiningOp()))
      return product;
  return matmul(node.input(0), keptNarrow(node.input(1)));
}

/// A letter, or for a dimension under an ellipsis its position from the end of
/// the ellipsis, which is negative.
using Labels = SmallVector<int>;

struct Labelled {
  Tensor tensor;
  Labels labels;
};

size_t countLetters(StringRef term) {
  return llvm::count_if(term, llvm::isAlpha);
}

/// The labels of one term of an equation, whose ellipsis stands for `hidden`
/// dimensions.
Labels parseTerm(StringRef term, int hidden) {
  auto [before, after] = term.split("...");
  require(countLetters(term) == before.size() + after.size(),
          "expected letters and at most one ellipsis, found '{}'", term.str());
  Labels labels(before.begin(), before.end());
  if (term.contains("..."))
    llvm::append_range(labels, llvm::seq(-hidden, 0));
  labels.append(after.begin(), after.end());
  return labels;
}

/// The product of `factors`, summed over every label but those `kept`.
Labelled sumProduct(ArrayRef<Labelled> factors, const Labels &kept) {
  Graph &graph = factors.front().tensor.graph();
  Labels all = kept;
  Shape extents(kept.size(), 1);
  for (const Labelled &factor : factors) {
    for (auto [label, extent] :
         llvm::zip_equal(factor.labels, factor.tensor.shape())) {
      if (!llvm::is_contained(all, label)) {
        all.push_back(label);
        extents.push_back(1);
      }
      Extent &known = extents[llvm::find(all, label) - all.begin()];
      known = broadcastShapes(graph, known, extent).front();
    }
  }
  SmallVector<AffineExpr> loops = graph.loops(all.size());
  SmallVector<Access> accesses;
  for (const Labelled &factor : factors) {
    SmallVector<AffineExpr> own;
    Shape spans;
    for (int label : factor.labels) {
      own.push_back(loops[llvm::find(all, label) - all.begin()]);
      spans.push_back(extents[llvm::find(all, label) - all.begin()]);
    }
    accesses.push_back(broadcastAccess(factor.tensor, own, spans));
  }
  ArrayRef<Extent> shape = ArrayRef(extents).take_front(kept.size());
  if (all.size() > kept.size())
    return {contract(Combiner::Sum, shape,
                     ArrayRef(extents).drop_front(kept.size()), accesses),
            kept};
  Tensor product = view(accesses.front(), shape);
  for (const Access &access : llvm::drop_begin(accesses))
    product = product * view(access, shape);
  return {product, kept};
}

SmallVector<Labelled> labelInputs(StringRef terms, const Tensors &inputs) {
  SmallVector<Labelled> factors;
  require(terms.count(',') + 1 == inputs.size(),
          "expected an equation of {} inputs, found '{}'", inputs.size(),
          terms.str());
  for (auto [term, x] :
       llvm::zip(llvm::to_vector(llvm::split(terms, ',')), inputs)) {
    Labels labels =
        parseTerm(term, std::max<int>(x.rank() - countLetters(term), 0));
    require(std::ssize(labels) == x.rank(),
            "the term '{}' does not suit the shape {}", term.str(),
            spell(x.shape()));
    factors.push_back({x, labels});
  }
  return factors;
}

/// Without a term of its own, the result has the ellipsis and then the letters
/// that occur once, in order.
Labels labelResult(StringRef equation, ArrayRef<Labelled> factors) {
  std::map<int, int> counts;
  for (const Labelled &factor : factors)
    for (int label : factor.labels)
      ++counts[label];
  Labels labels;
  for (auto [label, count] : counts)
    if (label < 0 || count == 1)
      labels.push_back(label);
  if (!equation.contains("->"))
    return labels;
  labels =
      parseTerm(equation.split("->").second,
                llvm::count_if(labels, [](int label) { return label < 0; }));
  for (int label : labels)
    require(counts.erase(label) == 1,
            "the result of '{}' repeats a letter, or has one that no input has",
            equation.str());
  return labels;
}

/// How many terms the product of two factors has, at typical sizes.
double countTerms(const Labelled &first, const Labelled &second) {
  std::map<int, int64_t> extents;
  for (const Labelled *factor : {&first, &second})
    for (auto [label, extent] :
         llvm::zip_equal(factor->labels, factor->tensor.shape()))
      extents[label] = std::max(extents[label], extent.typical());
  double terms = 1;
  for (auto [label, extent] : extents)
    terms *= double(extent);
  return terms;
}

void putCheapestPairFirst(MutableArrayRef<Labelled> factors) {
  std::pair<size_t, size_t> best(0, 1);
  for (size_t second : llvm::seq(factors.size()))
    for (size_t first : llvm::seq(second))
      if (countTerms(factors[first], factors[second]) <
          countTerms(factors[best.first], factors[best.second]))
        best = {first, second};
  std::swap(factors[0], factors[best.first]);
  std::swap(factors[1], factors[best.second]);
}

/// Multiplies a pair at a time, and sums over each label at its last use.
Tensor importEinsum(const Node &node) {
  std::string equation = node.text("equation");
  llvm::erase(equation, ' ');
  SmallVector<Labelled> factors =
      labelInputs(StringRef(equation).split("->").first, node.inputs());
  Labels result = labelResult(equation, factors);
  while (factors.size() > 2) {
    putCheapestPairFirst(factors);
    Labels needed = result;
    for (const Labelled &later : llvm::drop_begin(factors, 2))
      needed.append(later.labels);
    Labels kept;
    for (int label : llvm::concat<int>(factors[0].labels, factors[1].labels))
      if (llvm::is_contained(needed, label) && !llvm::is_contained(kept, label))
        kept.push_back(label);
    factors[1] = sumProduct(ArrayRef(factors).take_front(2), kept);
    factors.erase(factors.begin());
  }
  return sumProduct(factors, result).tensor;
}

/// Gaussian elimination with partial pivoting, unrolled over the columns.
Tensor importDet(const Node &node) {
  constexpr int64_t maxSide = 64;
  Tensor a = node.input(0);
  int64_t rows = a.axis(-2);
  int64_t columns = a.axis(-1);
  require(a.dim(rows) == a.dim(columns) && a.dim(rows) <= maxSide,
          "expected square matrices of at most {} rows, found {}", maxSide,
          spell(a.shape()));
  Shape shape = a.shape();
  shape[rows] = shape[columns] = 1;
  Tensor determinant = broadcast(node.graph().scalar(a.type(), 1), shape);
  for (int64_t rest = a.dim(rows) - 1; rest >= 0; --rest) {
    Tensor best = positionOf(Combiner::Max, abs(slice(a, columns, 0, 1)), rows);
    Tensor pivotRow = gatherAlong(a, best, rows);
    Tensor pivot = slice(pivotRow, columns, 0, 1);
    determinant = determinant * where(equal(best, 0), pivot, -pivot);
    Tensor isBest = equal(positionsAlong(a, rows, {}, best.type()), best);
    Tensor others =
        slice(where(isBest, slice(a, rows, 0, 1), a), rows, 1, rest);
    Tensor factors =
        slice(others, columns, 0, 1) / where(equal(pivot, 0), 1, pivot);
    a = slice(others - factors * pivotRow, columns, 1, rest);
  }
  return squeeze(determinant, {rows, columns});
}

} // namespace

OperatorTable productOperators() {
  return {
      {"Det", importDet},
      {"Einsum", importEinsum},
      {"Gemm", importGemm},
      {"MatMul", importMatMul},
  };
}

} // namespace mlir::tw

// Operators that make a classifier's features from numbers.

#include "compiler/Import/Builder/Scatter.h"
#include "compiler/Import/Operators/Operators.h"

namespace mlir::tw {
namespace {

using enum ElementType;

Tensor importArrayFeatureExtractor(const Node &node) {
  Tensor x =
      node.input(0).rank() == 1 ? unsqueeze(node.input(0), 0) : node.input(0);
  Tensor indices = reshape(node.input(1), node.input(1).elements());
  return gather(x, checkedWithin(indices, 0, x.extent(-1) - 1), x.axis(-1));
}

Tensor importBinarizer(const Node &node) {
  Tensor x = node.input(0);
  return promote(
      less(node.real("threshold", 0), isFloat(x.type()) ? x : promote(x, F64)),
      x.type());
}

/// How often each row of `grams` occurs in each row of `x`, at every `gap`th
/// place.
Tensor countGrams(const Tensor &x, const Tensor &grams, int64_t gap) {
  int64_t size = grams.dim(1);
  Extent places = x.graph().facts.settled(x.extent(1) - (size - 1) * gap);
  Tensor matches = x.graph().scalar(Bool, 1);
  for (int64_t at : llvm::seq(size))
    matches =
        matches & equal(unsqueeze(sliceUnchecked(x, 1, at * gap, places), 1),
                        slice(grams, 1, at, 1));
  return squeeze(sum(promote(matches, F32), 2), 2);
}

Tensor importTfIdfVectorizer(const Node &node) {
  constexpr int64_t maxSkip = 64;
  Graph &graph = node.graph();
  require(!node.has("pool_strings"), "strings are not supported");
  Tensor input = promote(node.input(0), I64);
  Tensor x = input.rank() == 1 ? unsqueeze(input, 0) : input;
  Integers pool = node.integers("pool_int64s");
  Integers starts = node.integers("ngram_counts");
  Integers columns = node.integers("ngram_indexes");
  int64_t skip = node.integer("max_skip_count");
  starts.push_back(std::ssize(pool));
  require(
      x.rank() == 2 && starts.size() > 1 && starts.front() == 0 &&
          llvm::is_sorted(starts) && !columns.empty() && skip <= maxSkip,
      "expected a vector or a matrix, a pool that ngram_counts divides, and "
      "up to {} skips",
      maxSkip);
  Tensors counts;
  for (int64_t size : llvm::seq<int64_t>(1, std::ssize(starts))) {
    int64_t length = starts[size] - starts[size - 1];
    Tensor grams = graph.integers(
        {length / size, size}, ArrayRef(pool).slice(starts[size - 1], length));
    Tensor total =
        broadcast(graph.scalar(F32, 0), {x.extent(0), length / size});
    if (size >= node.integer("min_gram_length") &&
        size <= node.integer("max_gram_length"))
      for (int64_t gap = 1; gap <= (size == 1 ? 1 : skip + 1); ++gap)
        total = total + countGrams(x, grams, gap);
    counts.push_back(total);
  }
  Tensor y = concat(counts, 1);
  std::string mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
  y = mode == "IDF" ? minimum(y, 1) : y;
  if (mode != "TF" && node.has("weights"))
    y = y * graph.reals({y.extent(1)}, node.reals("weights"), F32);
  int64_t width = tableSize(std::ranges::max(columns)) + 1;
  y = scatter(broadcast(graph.scalar(F32, 0), {x.extent(0), width}),
              positionsIn(width, graph.integers({1, y.extent(1)}, columns)), y,
              1, Combiner::Sum);
  return input.rank() == 1 ? squeeze(y, 0) : y;
}

} // namespace

OperatorTable featureOperators() {
  return {
      {"TfIdfVectorizer", importTfIdfVectorizer},
      {"ai.onnx.ml::ArrayFeatureExtractor", importArrayFeatureExtractor},
      {"ai.onnx.ml::Binarizer", importBinarizer},
  };
}

} // namespace mlir::tw

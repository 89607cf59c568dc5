// Owns XGBoost's handles, and turns its statuses into exceptions.

#include "tuner/Search/BoostedTrees.h"

#include <fmt/format.h>
#include <xgboost/c_api.h>

#include <cmath>

namespace tilewright::tuner {
namespace {

void check(int status) {
  if (status != 0)
    throw std::runtime_error(
        fmt::format("the cost model failed ({}); tune with --strategy random, "
                    "and report this",
                    XGBGetLastError()));
}

std::shared_ptr<void> makeMatrix(BoostedTrees::Rows rows) {
  std::vector<float> flat;
  for (const std::vector<float> *row : rows)
    for (const float value : *row)
      flat.push_back(std::isfinite(value) ? value : NAN);
  DMatrixHandle matrix = nullptr;
  check(XGDMatrixCreateFromMat_omp(flat.data(), rows.size(),
                                   rows.front()->size(), NAN, &matrix, 1));
  return {matrix, XGDMatrixFree};
}

} // namespace

BoostedTrees::BoostedTrees(Rows rows, std::span<const float> targets,
                           std::span<const float> weights, const Shape &shape) {
  if (rows.empty())
    return;
  const std::shared_ptr<void> owner = makeMatrix(rows);
  DMatrixHandle matrix = owner.get();
  check(XGDMatrixSetFloatInfo(matrix, "label", targets.data(), targets.size()));
  check(
      XGDMatrixSetFloatInfo(matrix, "weight", weights.data(), weights.size()));
  BoosterHandle handle = nullptr;
  check(XGBoosterCreate(&matrix, 1, &handle));
  booster = {handle, XGBoosterFree};
  const auto set = [&](const char *name, const auto &value) {
    check(XGBoosterSetParam(handle, name, fmt::to_string(value).c_str()));
  };
  set("nthread", 1);
  set("verbosity", 0);
  set("tree_method", "exact");
  set("base_score", 0);
  set("max_depth", shape.depth);
  set("eta", shape.learningRate);
  set("lambda", shape.caution);
  // Where few rows leave many features tied, this spreads the credit among
  // them. Newer XGBoosts cannot draw for each node with the exact method.
  set("colsample_bylevel", 0.4);
  set("seed", 0);
  for (int tree = 0; tree < shape.trees; ++tree)
    check(XGBoosterUpdateOneIter(handle, tree, matrix));
}

std::vector<float> BoostedTrees::predict(Rows rows) const {
  if (!booster || rows.empty())
    return std::vector<float>(rows.size());
  bst_ulong count = 0;
  const float *values = nullptr;
  check(XGBoosterPredict(booster.get(), makeMatrix(rows).get(), 0, 0, 0, &count,
                         &values));
  return {values, values + count};
}

} // namespace tilewright::tuner

// Small random models, with odd and prime extents.

#pragma once

#include "test/unit/compiler/ModelSketch.h"

#include <random>

namespace tilewright::test {

class Dice {
public:
  explicit Dice(uint64_t seed) : generator(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + int64_t(generator() % (high - low + 1));
  }
  int64_t oneOf(const Integers &choices) {
    return choices[generator() % choices.size()];
  }
  bool flip() { return between(0, 1) == 1; }
  int64_t extent() { return oneOf({1, 2, 3, 5, 7, 8, 11, 13, 16, 17, 23, 24}); }

  std::mt19937_64 generator;
};

using Draw = void (*)(ModelSketch &, Dice &);

void drawConvolution(ModelSketch &model, Dice &dice);
void drawThreeByThree(ModelSketch &model, Dice &dice);
void drawProduct(ModelSketch &model, Dice &dice);
void drawDeepProduct(ModelSketch &model, Dice &dice);
void drawNestedProduct(ModelSketch &model, Dice &dice);
void drawPool(ModelSketch &model, Dice &dice);
void drawReduction(ModelSketch &model, Dice &dice);
void drawAttention(ModelSketch &model, Dice &dice);
/// Between layers, so that its tensors can be f16, and with whole matrices in a
/// query.
void drawWideAttention(ModelSketch &model, Dice &dice);
void drawConcatenation(ModelSketch &model, Dice &dice);
/// A layer whose rows are written between those of another's.
void drawJoinedPart(ModelSketch &model, Dice &dice);
void drawScatter(ModelSketch &model, Dice &dice);
void drawLayers(ModelSketch &model, Dice &dice);
void drawWideLayers(ModelSketch &model, Dice &dice);
void drawRows(ModelSketch &model, Dice &dice);
/// A product or a convolution of bytes, and a product of weights in blocks.
void drawBytes(ModelSketch &model, Dice &dice);
void drawBlocks(ModelSketch &model, Dice &dice);
/// An attention of few queries.
void drawDecoding(ModelSketch &model, Dice &dice);

inline constexpr std::array families{
    drawConvolution, drawProduct,   drawPool,          drawConvolution,
    drawReduction,   drawAttention, drawConcatenation, drawThreeByThree,
    drawJoinedPart,  drawScatter};

} // namespace tilewright::test

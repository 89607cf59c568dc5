// Each function adds one family of kernel to a model.

#include "test/unit/compiler/RandomModels.h"

namespace tilewright::test {
namespace {

/// The spatial extents of an input, and a window's attributes that suit them.
struct Window {
  explicit Window(Dice &dice) {
    int64_t rank = dice.oneOf({1, 2, 2, 2, 3});
    Integers strides;
    Integers dilations;
    Integers pads(2 * rank);
    for (int64_t dim = 0; dim < rank; ++dim) {
      taps.push_back(dice.between(1, rank == 3 ? 2 : 4));
      strides.push_back(dice.oneOf({1, 1, 2, 3}));
      dilations.push_back(dice.oneOf({1, 1, 1, 2}));
      pads[dim] = dice.between(0, taps.back() - 1);
      pads[dim + rank] = dice.between(0, taps.back() - 1);
      image.push_back((taps.back() - 1) * dilations.back() +
                      dice.between(1, 24 / rank));
    }
    attributes = {{"kernel_shape", taps},
                  {"strides", strides},
                  {"dilations", dilations},
                  {"pads", pads}};
  }

  Integers image;
  Integers taps;
  Attributes attributes;
};

Integers prefixed(int64_t first, int64_t second, Integers rest) {
  rest.insert(rest.begin(), {first, second});
  return rest;
}

/// An image that a pointwise convolution may have turned channels-last.
std::string drawImage(ModelSketch &model, Dice &dice, int64_t channels,
                      const Integers &extents) {
  std::string x = model.input(prefixed(dice.between(1, 2), channels, extents));
  if (dice.flip())
    return x;
  return model.node("Conv",
                    {x, model.weight(prefixed(channels, channels,
                                              Integers(extents.size(), 1)))});
}

} // namespace

void drawConvolution(ModelSketch &model, Dice &dice) {
  Window window(dice);
  int64_t groups = dice.oneOf({1, 1, 1, 2, 3, 17});
  int64_t inputs = groups == 17 ? 1 : dice.between(1, 9);
  int64_t features = groups == 17 ? dice.between(1, 2) : dice.extent();
  window.attributes["group"] = groups;
  std::string x = drawImage(model, dice, groups * inputs, window.image);
  bool transposed = dice.between(0, 4) == 0;
  std::string w = model.weight(
      transposed ? prefixed(groups * inputs, features, window.taps)
                 : prefixed(groups * features, inputs, window.taps));
  std::string y =
      model.node(transposed ? "ConvTranspose" : "Conv",
                 {x, w, model.weight({groups * features})}, window.attributes);
  model.node(dice.flip() ? "Relu" : "GlobalMaxPool", {y});
}

/// One that Winograd's method suits.
void drawThreeByThree(ModelSketch &model, Dice &dice) {
  int64_t channels = 8 * dice.between(1, 2);
  int64_t features = 8 * dice.between(1, 4);
  std::string x = model.input(
      {dice.between(1, 2), 2, dice.between(5, 11), dice.between(5, 11)});
  x = model.node("Conv", {x, model.weight({channels, 2, 1, 1})});
  Integers pads(4);
  std::ranges::generate(pads, [&] { return dice.between(0, 2); });
  model.node("Relu", {model.node("Conv",
                                 {x, model.weight({features, channels, 3, 3}),
                                  model.weight({features})},
                                 {{"pads", pads}})});
}

void drawProduct(ModelSketch &model, Dice &dice) {
  int64_t batch = dice.between(1, 3);
  int64_t rows = dice.extent();
  int64_t depth = dice.extent() + dice.oneOf({0, 30});
  int64_t columns = dice.extent() + dice.oneOf({0, 24});
  std::string left = model.input({batch, rows, depth});
  std::string right =
      dice.flip()
          ? model.weight({depth, columns})
          : model.node("Transpose", {model.input({batch, columns, depth})},
                       {{"perm", Integers{0, 2, 1}}});
  std::string product = model.node("MatMul", {left, right});
  model.node("Add", {product, model.input({rows, columns})});
}

/// A product with something to slice and stage: of two inputs, or a
/// convolution.
void drawDeepProduct(ModelSketch &model, Dice &dice) {
  int64_t rows = dice.between(2, 23);
  int64_t depth = dice.between(5, 37);
  int64_t columns = dice.between(2, 41);
  if (dice.flip()) {
    model.node("Relu", {model.node("MatMul", {model.input({2, rows, depth}),
                                              model.input({depth, columns})})});
    return;
  }
  int64_t pad = dice.between(0, 1);
  model.node("Conv",
             {model.input({1, depth, 4, rows}),
              model.weight({columns, depth, 3, 2}), model.weight({columns})},
             {{"pads", Integers(4, pad)}});
}

/// One factor of this product is part of the other.
void drawNestedProduct(ModelSketch &model, Dice & /*dice*/) {
  std::string x = model.input({5, 1, 11});
  std::string scaled = model.node("Mul", {x, model.input({1, 9, 11})});
  model.node("ReduceMean", {model.node("Mul", {scaled, x})},
             {{"axes", Integers{2}}});
}

void drawPool(ModelSketch &model, Dice &dice) {
  Window window(dice);
  window.attributes["ceil_mode"] = dice.between(0, 1);
  std::string x = drawImage(model, dice, dice.extent(), window.image);
  model.node(dice.flip() ? "MaxPool" : "AveragePool", {x}, window.attributes);
}

void drawReduction(ModelSketch &model, Dice &dice) {
  std::string x = model.input(
      {dice.between(1, 5), dice.extent(), dice.extent() + dice.oneOf({0, 50})});
  int64_t axis = dice.between(0, 2);
  if (dice.between(0, 2) == 0) {
    model.node(dice.flip() ? "Softmax" : "ArgMax", {x}, {{"axis", axis}});
    return;
  }
  model.node(
      std::array{"ReduceMean", "ReduceMax", "ReduceL2"}[dice.between(0, 2)],
      {x},
      {{"axes",
        dice.flip() ? Integers{axis} : Integers{axis, (axis + 1) % 3}}});
}

void drawAttention(ModelSketch &model, Dice &dice) {
  int64_t heads = dice.between(1, 2);
  int64_t rows = dice.extent();
  int64_t keys = dice.extent() + dice.oneOf({0, 30});
  int64_t depth = dice.between(1, 9);
  std::string queries = model.input({heads, rows, depth});
  std::string scores =
      model.node("MatMul", {queries, model.input({heads, depth, keys})});
  std::string weights = model.node(
      "Softmax", {model.node("Add", {scores, model.input({rows, keys})})});
  model.node("MatMul", {weights, model.input({heads, keys, dice.extent()})});
}

void drawWideAttention(ModelSketch &model, Dice &dice) {
  int64_t heads = dice.between(1, 2);
  int64_t rows = dice.extent() + dice.oneOf({0, 24});
  int64_t keys = dice.oneOf({5, 16, 37, 72, 150});
  int64_t depth = dice.oneOf({16, 32, 48});
  int64_t width = dice.oneOf({8, 16, 22, 40});
  auto computed = [&](int64_t height, int64_t length) {
    if (dice.flip())
      return model.node("Tanh", {model.input({heads, height, length})});
    return model.node(
        "Transpose",
        {model.node("Tanh", {model.input({heads, length, height})})},
        {{"perm", Integers{0, 2, 1}}});
  };
  std::string queries = computed(rows, depth);
  std::string scores = model.node("MatMul", {queries, computed(depth, keys)});
  std::string weights = model.node(
      "Softmax", {model.node("Add", {scores, model.input({rows, keys})})});
  std::string means = model.node("MatMul", {weights, computed(keys, width)});
  model.node("MatMul", {means, model.input({width, 3})});
}

void drawDecoding(ModelSketch &model, Dice &dice) {
  int64_t heads = dice.between(1, 3);
  int64_t rows = dice.between(1, 4);
  int64_t keys = dice.extent() + dice.oneOf({1, 30, 130});
  int64_t depth = dice.oneOf({5, 16, 24});
  std::string queries = model.input({heads, rows, depth});
  std::string scores = model.node(
      "MatMul",
      {queries, model.node("Transpose", {model.input({keys, heads, depth})},
                           {{"perm", Integers{1, 2, 0}}})});
  std::string weights = model.node(
      "Softmax", {model.node("Add", {scores, model.input({rows, keys})})});
  model.node("MatMul",
             {weights, model.input({heads, keys, 16 * dice.between(1, 3)})});
}

void drawBytes(ModelSketch &model, Dice &dice) {
  using onnx::TensorProto;
  int64_t depth = dice.between(5, 40);
  int64_t features = dice.extent() + dice.oneOf({1, 24});
  std::string sums;
  if (dice.flip()) {
    std::string rows =
        model.input({dice.extent() + 1, depth}, TensorProto::UINT8);
    sums =
        model.node("MatMulInteger",
                   {rows, model.bytes({depth, features}, TensorProto::INT8)});
  } else {
    std::string image =
        model.input({1, depth, 4, dice.between(3, 9)}, TensorProto::UINT8);
    sums = model.node(
        "ConvInteger",
        {image, model.bytes({features, depth, 3, 2}, TensorProto::INT8)},
        {{"pads", Integers(4, 1)}});
  }
  // These make its kernel the longest.
  for (const char *type : {"Neg", "Abs", "Neg"})
    sums = model.node(type, {sums});
}

void drawBlocks(ModelSketch &model, Dice &dice) {
  int64_t block = dice.oneOf({16, 32});
  int64_t blocks = dice.between(1, 5);
  int64_t columns = dice.extent() + dice.oneOf({1, 24});
  std::string y = model.input({dice.extent(), blocks * block});
  std::string codes =
      model.bytes({columns, blocks, block / 2}, onnx::TensorProto::UINT8);
  y = model.node("com.microsoft::MatMulNBits",
                 {y, codes, model.weight({columns, blocks})},
                 {{"K", blocks * block},
                  {"N", columns},
                  {"block_size", block},
                  {"accuracy_level", dice.oneOf({0, 4})}});
  // These make its kernel the longest.
  for (const char *type : {"Neg", "Abs", "Neg", "Relu"})
    y = model.node(type, {y});
}

void drawConcatenation(ModelSketch &model, Dice &dice) {
  int64_t axis = dice.between(0, 1);
  Integers shape{dice.extent(), dice.extent()};
  std::vector<std::string> parts;
  for (int64_t count = dice.between(2, 4); count > 0; --count) {
    shape[axis] = dice.extent();
    parts.push_back(model.input(shape));
  }
  model.node("Relu", {model.node("Concat", parts, {{"axis", axis}})});
}

void drawJoinedPart(ModelSketch &model, Dice &dice) {
  int64_t side = dice.oneOf({1, 3});
  std::string x = model.input({1, 2, dice.between(3, 6), dice.between(3, 7)});
  x = model.node("Conv", {x, model.weight({16, 2, 1, 1})});
  std::string part = model.node(
      "Conv", {x, model.weight({16, 16, side, side}), model.weight({16})},
      {{"pads", Integers(4, side / 2)}});
  std::string whole = model.node("Concat", {x, model.node("Relu", {part})},
                                 {{"axis", int64_t(1)}});
  model.node("Conv", {whole, model.weight({1, 32, 1, 1})});
}

/// Large enough to work in place, with few enough rows that updates meet.
void drawScatter(ModelSketch &model, Dice &dice) {
  int64_t count = dice.between(130, 150);
  int64_t width = dice.oneOf({3, 8, 12, 32});
  std::string x = model.input({dice.between(45, 60), width});
  bool takesRows = dice.flip();
  std::string targets =
      model.input({count, takesRows ? 1 : width}, onnx::TensorProto::INT32);
  constexpr std::array reductions{"none", "add", "max"};
  model.node(takesRows ? "ScatterND" : "ScatterElements",
             {x, targets, model.node("Sigmoid", {model.input({count, width})})},
             {{"reduction", reductions.at(dice.between(0, 2))}});
}

/// A product between two others, so that in half precision both its factors are
/// f16.
static void addLayers(ModelSketch &model, Dice &dice, int64_t channels) {
  int64_t features = dice.oneOf({7, 16, 24, 41});
  int64_t side = dice.oneOf({1, 3});
  std::string x = model.node(
      "Conv", {model.input({1, 2, dice.between(3, 6), dice.between(3, 9)}),
               model.weight({channels, 2, 1, 1})});
  x = model.node("Conv",
                 {x, model.weight({features, channels, side, side}),
                  model.weight({features})},
                 {{"pads", Integers(4, side / 2)}});
  model.node("Relu", {x});
}

void drawLayers(ModelSketch &model, Dice &dice) {
  addLayers(model, dice, dice.oneOf({5, 8, 12, 19}));
}

/// With sums that are long enough for a deep tile, and for its teams.
void drawWideLayers(ModelSketch &model, Dice &dice) {
  addLayers(model, dice, dice.oneOf({70, 100, 128, 136}));
}

/// Rows that are long enough for a team, and for a split.
void drawRows(ModelSketch &model, Dice &dice) {
  std::string x =
      model.input({dice.between(1, 5), dice.oneOf({131, 256, 700})});
  if (dice.flip())
    model.node("ReduceMean", {x}, {{"axes", Integers{1}}});
  else
    model.node("Softmax", {x});
}

} // namespace tilewright::test

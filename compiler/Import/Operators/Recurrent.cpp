// RNN, GRU and LSTM. The inputs of all steps are projected in one product, and
// a loop does the rest, for both directions at once.

#include "compiler/Import/Builder/Scatter.h"
#include "compiler/Import/Operators/Activations.h"
#include "compiler/Import/Operators/Quantization.h"

namespace mlir::tw {
namespace {

using Activation = std::function<Tensor(const Tensor &)>;

/// Hands out the values of activation_alpha or activation_beta in order.
class Parameters {
public:
  Parameters(const Node &node, StringRef name)
      : values(node.reals(name, Reals())) {}

  double next(double fallback) {
    return used < values.size() ? values[used++] : fallback;
  }

private:
  Reals values;
  size_t used = 0;
};

Activation activationNamed(StringRef name, Parameters &alphas,
                           Parameters &betas) {
  using X = const Tensor &;
  static const std::map<std::string, Tensor (*)(X)> plain{
      {"relu", relu},
      {"sigmoid", sigmoid},
      {"softplus", softplus},
      {"softsign", softsign},
      {"tanh", tanh}};
  std::string key = name.lower();
  if (plain.contains(key))
    return plain.at(key);
  if (key == "leakyrelu")
    return [a = alphas.next(0.01)](X x) { return leaky(x, a); };
  if (key == "thresholdedrelu")
    return [a = alphas.next(1)](X x) { return thresholded(x, a); };
  if (key == "elu")
    return [a = alphas.next(1)](X x) { return elu(x, a); };
  if (key == "hardsigmoid")
    return [a = alphas.next(0.2), b = betas.next(0.5)](X x) {
      return hardSigmoid(x, a, b);
    };
  if (key == "affine")
    return [a = alphas.next(1), b = betas.next(0)](X x) { return x * a + b; };
  if (key == "scaledtanh")
    return [a = alphas.next(1), b = betas.next(1)](X x) {
      return tanh(x * b) * a;
    };
  refuse("the activation '{}' is not supported", name.str());
}

/// The weights and functions of all directions, which are the first axis.
struct Cell {
  /// `count` gates' share of the last axis of `x`.
  Tensor gate(const Tensor &x, int64_t first, int64_t count = 1) const {
    return slice(x, x.rank() - 1, first * hidden, count * hidden);
  }

  /// Applies an activation, to an input that is clipped if the node says so.
  Tensor activate(size_t which, const Tensor &x) const {
    double clip = node.real("clip", infinity);
    return activations[which](clip == infinity ? x : clamp(x, -clip, clip));
  }

  const Node &node;
  int64_t hidden = 0;
  ArrayRef<Activation> activations;
  /// Directions x hidden x all gates.
  Tensor recurrence;
  /// These two may be absent.
  Tensor recurrenceBias;
  Tensor peepholes;
  bool roundsOperands = false;
};

/// The next states, the hidden one first, from a step's projected input.
using Step = Tensors (*)(const Cell &, const Tensor &, const Tensors &);

/// As eight bits hold it, with one scale over `axes`.
Tensor rounded(const Tensor &x, ArrayRef<int64_t> axes) {
  auto [codes, scale, zero] = quantizeDynamically(x, axes);
  return promote(centred(codes, zero), x.type()) * scale;
}

Tensor project(const Cell &cell, const Tensor &state, int64_t first,
               int64_t count) {
  Tensor product = matmul(cell.roundsOperands ? rounded(state, {1, 2}) : state,
                          cell.gate(cell.recurrence, first, count));
  return cell.recurrenceBias
             ? product + cell.gate(cell.recurrenceBias, first, count)
             : product;
}

Tensors stepRnn(const Cell &cell, const Tensor &input, const Tensors &states) {
  return {cell.activate(0, input + project(cell, states[0], 0, 1))};
}

Tensors stepGru(const Cell &cell, const Tensor &input, const Tensors &states) {
  const Tensor &h = states[0];
  bool resetsLast = cell.node.flag("linear_before_reset");
  Tensor past = project(cell, h, 0, resetsLast ? 3 : 2);
  Tensor update = cell.activate(0, cell.gate(input, 0) + cell.gate(past, 0));
  Tensor reset = cell.activate(0, cell.gate(input, 1) + cell.gate(past, 1));
  Tensor recalled =
      resetsLast ? reset * cell.gate(past, 2) : project(cell, reset * h, 2, 1);
  return {(1 - update) * cell.activate(1, cell.gate(input, 2) + recalled) +
          update * h};
}

Tensors stepLstm(const Cell &cell, const Tensor &input, const Tensors &states) {
  Tensor gates = input + project(cell, states[0], 0, 4);
  auto open = [&](int64_t which, const Tensor &memory) {
    Tensor x = cell.gate(gates, which);
    return cell.activate(
        0, cell.peepholes ? x + cell.gate(cell.peepholes, which) * memory : x);
  };
  Tensor admit = open(0, states[1]);
  Tensor keep = cell.node.flag("input_forget") ? 1 - admit : open(2, states[1]);
  Tensor memory =
      keep * states[1] + admit * cell.activate(1, cell.gate(gates, 3));
  return {open(1, memory) * cell.activations[2](memory), memory};
}

struct Kind {
  Step step;
  int64_t gates;
  size_t states;
  std::vector<std::string> defaultActivations;
  /// Whether its weights are integers, which it multiplies as such.
  bool isQuantized = false;
};

/// One node. Its tensors are held with the steps or the directions first,
/// whatever its layout.
class Layer {
public:
  Layer(const Node &node, const Kind &kind)
      : node(node), kind(kind),
        direction(
            node.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions(direction == "bidirectional" ? 2 : 1),
        x(switchLayout(node.input(0))),
        hidden(node.input(2).dim(kind.isQuantized ? 1 : -1)) {
    require(x.rank() == 3, "expected three dimensions, found {}",
            spell(x.shape()));
    readActivations();
  }

  Tensors outputs() const {
    Tensors results = run();
    results.front() = node.flag("layout")
                          ? transpose(results.front(), {2, 1, 0, 3})
                          : swapAxes(results.front(), 0, 1);
    for (Tensor &state : llvm::drop_begin(results))
      state = switchLayout(state);
    return results;
  }

private:
  Tensor switchLayout(const Tensor &tensor) const {
    return tensor && node.flag("layout") ? swapAxes(tensor, 0, 1) : tensor;
  }

  void readActivations() {
    std::vector<std::string> names = node.texts("activations");
    if (names.empty())
      for (int64_t which = 0; which < directions; ++which)
        llvm::append_range(names, kind.defaultActivations);
    size_t needed = directions * kind.defaultActivations.size();
    require(names.size() >= needed, "expected {} activations, found {}", needed,
            names.size());
    Parameters alphas(node, "activation_alpha");
    Parameters betas(node, "activation_beta");
    for (const std::string &name : names)
      activations.push_back(activationNamed(name, alphas, betas));
    size_t count = kind.defaultActivations.size();
    bool areShared = !node.has("activation_alpha") &&
                     !node.has("activation_beta") &&
                     ArrayRef(names).take_front(count) ==
                         ArrayRef(names).slice(needed - count, count);
    for (size_t which = 0; which < count && directions == 2 && !areShared;
         ++which)
      activations[which] = [forward = activations[which],
                            backward =
                                activations[count + which]](const Tensor &y) {
        return where(equal(positionsAlong(y, 0), 0), forward(y), backward(y));
      };
  }

  /// An input that has `shape` for each direction; zeros if it is absent.
  Tensor shaped(const Tensor &all, Shape shape, StringRef name) const {
    shape.insert(shape.begin(), directions);
    if (!all)
      return broadcast(node.graph().scalar(x.type(), 0), shape);
    require(node.graph().needEqual(all.shape(), shape),
            "expected {} of {}, found {}", name.str(), spell(shape),
            spell(all.shape()));
    return seenAs(all, shape);
  }

  /// W or R, as directions x `depth` x all gates.
  Tensor weights(size_t position, const Extent &depth, StringRef name) const {
    int64_t width = kind.gates * hidden;
    if (!kind.isQuantized)
      return swapAxes(shaped(node.input(position), {width, depth}, name), 1, 2);
    auto parameter = [&](size_t at) {
      Tensor given = node.input(6 + 2 * position + at);
      return reshape(given, {directions, 1, given.size() / directions});
    };
    return promote(centred(shaped(node.input(position), {depth, width}, name),
                           parameter(1)),
                   x.type()) *
           parameter(0);
  }

  /// Steps x batch x 1: whether each step is within its sequence. Absent if all
  /// are known to be.
  Tensor activeSteps() const {
    Tensor lengths = node.optionalInput(4);
    if (!lengths || (lengths.isConstant() && x.extent(0).isFixed() &&
                     x.extent(1) == llvm::count(lengths.integers(), x.dim(0))))
      return {};
    return less(positionsAlong(x, 0, {}, lengths.type()),
                reshape(checkedWithin(lengths, 0, x.extent(0), "lengths"),
                        {1, x.extent(1), 1}));
  }

  /// Directions x 1 x 1: the step that each takes in that turn.
  Tensor stepsAt(const Tensor &turn) const {
    Tensor back = (x.extent(0) - 1) - turn;
    if (directions == 1)
      return direction == "reverse" ? back : turn;
    return where(equal(alongAxis(iota(node.graph(), 2), 0, 3), 0), turn, back);
  }

  /// The hidden states as directions x steps x batch x hidden, then each last
  /// state.
  Tensors run() const {
    int64_t width = kind.gates * hidden;
    Tensor biases =
        unsqueeze(shaped(node.optionalInput(3), {2 * width}, "B"), 1);
    Tensor bias = slice(biases, 2, 0, width);
    Cell cell{node, hidden, activations, weights(2, hidden, "R"),
              slice(biases, 2, width, width)};
    if (!node.flag("linear_before_reset"))
      bias = bias + std::exchange(cell.recurrenceBias, {});
    if (Tensor peepholes = node.optionalInput(7))
      cell.peepholes = unsqueeze(shaped(peepholes, {3 * hidden}, "P"), 1);
    cell.roundsOperands = kind.isQuantized;
    Tensor rows = joinAxes(kind.isQuantized ? rounded(x, {0, 1, 2}) : x, 0);
    Tensor inputs = reshape(matmul(rows, weights(1, x.extent(2), "W")) + bias,
                            {directions, x.extent(0), x.extent(1), width});

    Tensors initial{shaped({}, {x.extent(0), x.extent(1), hidden}, "Y")};
    for (size_t state : llvm::seq(kind.states))
      initial.push_back(shaped(switchLayout(node.optionalInput(5 + state)),
                               {x.extent(1), hidden}, "an initial state"));
    Tensor active = activeSteps();
    Tensors last(repeatSteps(
        x.extent(0), initial,
        [&](const Tensor &turn, ArrayRef<Tensor> carried) {
          Tensor steps = stepsAt(turn);
          Tensors states(carried.drop_front());
          Tensors next =
              kind.step(cell,
                        lookUp(inputs, {directions, x.extent(1), width},
                               {0, steps, 1, 2}),
                        states);
          if (active)
            for (auto [value, state] : llvm::zip_equal(next, states))
              value = where(
                  lookUp(active, {directions, x.extent(1), 1}, {steps, 1, 2}),
                  value, state);
          next.insert(
              next.begin(),
              scatterInPlace(carried.front(),
                             steps.rank() == 0 ? steps : unsqueeze(steps, 1),
                             unsqueeze(next.front(), 1), 1));
          return SmallVector<Tensor>(next);
        }));
    if (active)
      last.front() = where(active, last.front(), 0);
    return last;
  }

  const Node &node;
  const Kind &kind;
  std::string direction;
  int64_t directions;
  Tensor x;
  int64_t hidden;
  SmallVector<Activation> activations;
};

Operator recurrent(const Kind &kind) {
  return [=](const Node &node) { return Layer(node, kind).outputs(); };
}

} // namespace

OperatorTable recurrentOperators() {
  return {
      {"GRU", recurrent({stepGru, 3, 1, {"Sigmoid", "Tanh"}})},
      {"LSTM", recurrent({stepLstm, 4, 2, {"Sigmoid", "Tanh", "Tanh"}})},
      {"RNN", recurrent({stepRnn, 1, 1, {"Tanh"}})},
      {"com.microsoft::DynamicQuantizeLSTM",
       recurrent({stepLstm, 4, 2, {"Sigmoid", "Tanh", "Tanh"}, true})},
  };
}

} // namespace mlir::tw

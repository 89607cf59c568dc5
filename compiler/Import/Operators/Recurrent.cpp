// RNN, GRU and LSTM. The inputs of all steps are projected in one product, and
// the rest is unrolled.

#include "compiler/Import/Builder/Checks.h"
#include "compiler/Import/Operators/Activations.h"
#include "compiler/Import/Operators/Operators.h"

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

/// The weights and functions of one direction.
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
  /// hidden x all gates.
  Tensor recurrence;
  Tensor recurrenceBias;
  /// May be absent.
  Tensor peepholes;
};

/// The next states, the hidden one first, from a step's projected input.
using Step = Tensors (*)(const Cell &, const Tensor &, const Tensors &);

Tensor project(const Cell &cell, const Tensor &state, int64_t first,
               int64_t count) {
  return matmul(state, cell.gate(cell.recurrence, first, count)) +
         cell.gate(cell.recurrenceBias, first, count);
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
        x(switchLayout(node.input(0))), hidden(node.input(2).dim(-1)) {
    require(x.rank() == 3, "expected three dimensions, found {}",
            spell(x.shape()));
    require(x.dim(0) > 0 && x.dim(0) <= maxRecurrentSteps,
            "expected from 1 to {} steps, found {}", maxRecurrentSteps,
            x.dim(0));
    readActivations();
  }

  Tensors outputs() const {
    SmallVector<Tensors> parts(1 + kind.states);
    for (int64_t which : llvm::seq(directions))
      for (auto [part, result] : llvm::zip_equal(parts, run(which)))
        part.push_back(unsqueeze(result, result.rank() - 2));
    Tensor y = concat(parts.front(), 1);
    Tensors results{node.flag("layout") ? transpose(y, {2, 0, 1, 3}) : y};
    for (const Tensors &state : llvm::drop_begin(parts))
      results.push_back(switchLayout(concat(state, 0)));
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
  }

  /// One direction's part of an input, which has `shape`; zeros if it is
  /// absent.
  Tensor share(const Tensor &all, int64_t which, Shape shape,
               StringRef name) const {
    if (!all)
      return broadcast(node.graph().scalar(x.type(), 0), shape);
    shape.insert(shape.begin(), directions);
    require(node.graph().needEqual(all.shape(), shape),
            "expected {} of {}, found {}", name.str(), spell(shape),
            spell(all.shape()));
    return squeeze(slice(seenAs(all, shape), 0, which, 1), 0);
  }

  /// Steps x batch x 1: whether each step is within its sequence. Absent if all
  /// are known to be.
  Tensor activeSteps() const {
    Tensor lengths = node.optionalInput(4);
    if (!lengths || (lengths.isConstant() &&
                     x.extent(1) == llvm::count(lengths.integers(), x.dim(0))))
      return {};
    return less(positionsAlong(x, 0, {}, lengths.type()),
                reshape(checkedWithin(lengths, 0, x.dim(0), "lengths"),
                        {1, x.extent(1), 1}));
  }

  /// The hidden states of all steps, then each last state.
  Tensors run(int64_t which) const {
    int64_t width = kind.gates * hidden;
    Tensor w = share(node.input(1), which, {width, x.extent(2)}, "W");
    Tensor r = share(node.input(2), which, {width, hidden}, "R");
    Tensor bias = share(node.optionalInput(3), which, {2 * width}, "B");
    Tensor peepholes = node.optionalInput(7);
    Cell cell{node,
              hidden,
              ArrayRef(activations)
                  .drop_front(which * kind.defaultActivations.size()),
              swapAxes(r, 0, 1),
              slice(bias, 0, width, width),
              peepholes ? share(peepholes, which, {3 * hidden}, "P")
                        : Tensor()};
    Tensor inputs = matmul(x, swapAxes(w, 0, 1)) + slice(bias, 0, 0, width);
    Tensors states;
    for (size_t state : llvm::seq(kind.states))
      states.push_back(share(switchLayout(node.optionalInput(5 + state)), which,
                             {x.extent(1), hidden}, "an initial state"));

    Tensor active = activeSteps();
    bool backwards = which == 1 || direction == "reverse";
    Tensors history(x.dim(0));
    for (int64_t count : llvm::seq(x.dim(0))) {
      int64_t step = backwards ? x.dim(0) - 1 - count : count;
      Tensors next = kind.step(cell, atStep(inputs, step), states);
      for (auto [state, value] : llvm::zip_equal(states, next))
        state = active ? where(atStep(active, step), value, state) : value;
      history[step] = unsqueeze(states.front(), 0);
    }
    Tensor y = concat(history, 0);
    states.insert(states.begin(), active ? where(active, y, 0) : y);
    return states;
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
  };
}

} // namespace mlir::tw

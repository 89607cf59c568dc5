// A run only adds to a cache, and copies any other state once it has succeeded.
// So a state's shape is all that a failure or a rewind has to put back.

#include "runtime/Execution/Stream.h"

#include "runtime/Base/Arithmetic.h"
#include "runtime/Package/ElementType.h"
#include "runtime/Package/States.h"

#include <algorithm>
#include <utility>

namespace tilewright {
namespace {

using Ports = std::vector<std::unique_ptr<format::PortT>>;

std::vector<std::size_t> othersAmong(const format::ProgramT &program,
                                     const Ports &ports) {
  std::vector<std::size_t> numbers;
  for (std::size_t i = 0; i < ports.size(); ++i)
    if (findState(program, *ports[i]) == nullptr)
      numbers.push_back(i);
  return numbers;
}

/// `given` at the positions `numbers`, among `count`.
template <typename Element>
std::vector<Element> spread(const char *role, std::span<const Element> given,
                            std::span<const std::size_t> numbers,
                            std::size_t count) {
  if (given.size() != numbers.size())
    throw Error(Fault::Input, "expected " + std::to_string(numbers.size()) +
                                  " " + role +
                                  "s besides the state, but found " +
                                  std::to_string(given.size()));
  std::vector<Element> all(count);
  for (std::size_t i = 0; i < given.size(); ++i)
    all[numbers[i]] = given[i];
  return all;
}

std::size_t numberAmong(std::span<const std::size_t> numbers,
                        std::size_t index) {
  if (index >= numbers.size())
    throw Error(Fault::Usage, "expected a number below " +
                                  std::to_string(numbers.size()) +
                                  ", but found " + std::to_string(index));
  return numbers[index];
}

/// An input of too few dimensions is refused when the shapes are set.
Shape startOf(const format::StateT &state, const Shapes &all) {
  Shape shape;
  for (const format::Start &start : state.start)
    if (start.input() < 0)
      shape.push_back(start.value());
    else if (const Shape &source = all[start.input()];
             start.value() < std::ssize(source))
      shape.push_back(source[start.value()]);
    else
      shape.push_back(1);
  return shape;
}

} // namespace

Stream::Stream(const std::shared_ptr<const Model> &model, Session &session)
    : model(model.get()), session(&session),
      queue(model->device().createQueue(Profiling::Off)),
      otherInputs(othersAmong(session.program(), session.program().inputs)),
      otherOutputs(othersAmong(session.program(), session.program().outputs)) {
  if (session.program().states.empty())
    throw Error(Fault::Usage,
                model->name() + ": the model has no state; tie its outputs to "
                                "its inputs by compiling with --state OUT=IN");
  for (const std::size_t number : otherInputs)
    given.push_back(session.shaped().inputShapes()[number]);
  for (std::size_t i = 0; i < session.program().states.size(); ++i)
    session.attachState(
        i, tensors.emplace_back(std::make_shared<ResidentTensor>(*model)));
}

std::size_t Stream::input(std::size_t index) const {
  return numberAmong(otherInputs, index);
}

std::size_t Stream::output(std::size_t index) const {
  return numberAmong(otherOutputs, index);
}

std::uint64_t Stream::bytesOf(std::size_t state, const Shape &shape) const {
  const format::ProgramT &program = session->program();
  return countElements(shape).value_or(0) *
         elementBytes(program.inputs[program.states[state]->input]->type);
}

/// Fixed programs may each start their state in another shape.
void Stream::setShapes(const Shapes &shapes) {
  Shapes all = spread<Shape>("input", shapes, otherInputs,
                             session->program().inputs.size());
  const format::ProgramT *starter = &session->program();
  for (const auto &program : model->programs())
    if (std::ranges::all_of(otherInputs, [&](std::size_t number) {
          return program->inputs[number]->shape == all[number];
        }))
      starter = program.get();
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const format::StateT &state = *starter->states[i];
    all[state.input] = held.empty() ? startOf(state, all) : held[i];
  }
  session->setShapes(all);
  given = shapes;
}

void Stream::prepare() {
  const ShapedProgram &shaped = session->shaped();
  const format::ProgramT &program = shaped.program();
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const format::StateT &state = *program.states[i];
    const std::uint64_t before = shaped.bytesOf(*program.inputs[state.input]);
    const std::uint64_t after =
        shaped.isLate(state.output)
            ? 0
            : shaped.bytesOf(*program.outputs[state.output]);
    tensors[i]->reserve(*queue, std::max(before, after),
                        held.empty() ? 0 : before);
    if (held.empty() && before > 0) {
      const std::vector<std::byte> zeros(before);
      queue->write(tensors[i]->location(), zeros);
      queue->finish();
    }
  }
}

void Stream::run(std::span<const std::span<const std::byte>> inputs,
                 std::span<const std::span<std::byte>> outputs) {
  setShapes(given);
  prepare();
  const format::ProgramT &program = session->program();
  session->run(spread("input", inputs, otherInputs, program.inputs.size()),
               spread("output", outputs, otherOutputs, program.outputs.size()));
  held.resize(tensors.size());
  for (std::size_t i = 0; i < held.size(); ++i)
    held[i] =
        session->shaped().shapeOf(*program.outputs[program.states[i]->output]);
}

std::size_t Stream::length() const {
  for (std::size_t i = 0; i < held.size(); ++i)
    if (const int axis = session->program().states[i]->axis; axis >= 0)
      return held[i][axis];
  return 0;
}

void Stream::rewind(std::size_t length) {
  if (length > this->length())
    throw Error(Fault::Usage, "expected a length from 0 to " +
                                  std::to_string(this->length()) +
                                  ", but found " + std::to_string(length));
  if (length == 0)
    return reset();
  if (length == this->length())
    return;
  const format::ProgramT &program = session->program();
  Shapes shorter = held;
  for (std::size_t i = 0; i < held.size(); ++i) {
    const format::StateT &state = *program.states[i];
    if (state.axis < 0 ||
        std::cmp_not_equal(held[i][state.axis], this->length()))
      throw Error(Fault::Usage,
                  "state '" + program.inputs[state.input]->name +
                      "' cannot be rewound, as it does not keep each position; "
                      "copy the stream before going on instead");
    shorter[i][state.axis] = static_cast<std::int64_t>(length);
  }
  held = std::move(shorter);
}

void Stream::copy(const Stream &source) {
  if (source.model != model)
    throw Error(Fault::Usage, "the two sessions are of different models");
  if (&source == this)
    return;
  for (std::size_t i = 0; i < source.held.size(); ++i)
    tensors[i]->reserve(*queue, bytesOf(i, source.held[i]),
                        held.empty() ? 0 : bytesOf(i, held[i]));
  for (std::size_t i = 0; i < source.held.size(); ++i)
    queue->copy(source.tensors[i]->location(), tensors[i]->location(),
                bytesOf(i, source.held[i]));
  queue->finish();
  held = source.held;
}

} // namespace tilewright

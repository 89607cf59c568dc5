// Each tensor owns the arrays that its C struct points to.

#include "runtime/Api/Descriptions.h"

#include "runtime/Api/Boundary.h"
#include "runtime/Package/ElementType.h"
#include "runtime/Package/States.h"

#include <algorithm>

namespace tilewright::api {
namespace {

tw_dimension_info describe(const format::DimensionT *dimension,
                           std::int64_t typical) {
  if (dimension == nullptr)
    return {"", 0, maxOpenCount, typical};
  return {dimension->name.c_str(), dimension->lowest, dimension->highest,
          typical};
}

} // namespace

ProgramDescription::ProgramDescription(const format::ProgramT &program) {
  for (const auto *ports : {&program.inputs, &program.outputs})
    for (const auto &port : *ports) {
      Tensor &tensor = add(program, *port, port->shape, byteSize(*port));
      for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis)
        if (isOpen(program, *port, axis))
          leaveOpen(tensor, program, *port, axis);
    }
  finish(program.inputs.size());
}

ProgramDescription::ProgramDescription(const ShapedProgram &shaped, bool hasRun,
                                       bool hidesState) {
  const format::ProgramT &program = shaped.program();
  const auto isHidden = [&](const format::PortT &port) {
    return hidesState && findState(program, port) != nullptr;
  };
  for (const auto &port : program.inputs)
    if (!isHidden(*port))
      add(program, *port, shaped.shapeOf(*port), shaped.bytesOf(*port));
  const std::size_t inputs = infos.size();
  for (std::size_t i = 0; i < program.outputs.size(); ++i) {
    const format::PortT &port = *program.outputs[i];
    if (isHidden(port))
      continue;
    const bool isKnown = hasRun || !shaped.isLate(i);
    Tensor &tensor = add(program, port, shaped.shapeOf(port),
                         isKnown ? shaped.bytesOf(port) : 0);
    for (std::size_t axis = 0; !isKnown && axis < port.shape.size(); ++axis)
      if (isLate(program, port, axis))
        leaveOpen(tensor, program, port, axis);
  }
  finish(inputs);
}

void ProgramDescription::leaveOpen(Tensor &tensor,
                                   const format::ProgramT &program,
                                   const format::PortT &port,
                                   std::size_t axis) {
  tensor.dimensions.resize(tensor.shape.size());
  tensor.dimensions[axis] =
      describe(findDimension(program, port, axis), port.shape[axis]);
  tensor.dimensionPointers[axis] = &tensor.dimensions[axis];
  tensor.shape[axis] = -1;
}

ProgramDescription::Tensor &
ProgramDescription::add(const format::ProgramT &program,
                        const format::PortT &port, Shape shape,
                        std::uint64_t bytes) {
  Tensor &tensor = *tensors.emplace_back(std::make_unique<Tensor>());
  tensor.shape = std::move(shape);
  tensor.dimensionPointers.resize(tensor.shape.size());
  infos.push_back({.name = port.name.c_str(),
                   .type = static_cast<tw_type>(port.type),
                   .rank = tensor.shape.size(),
                   .shape = tensor.shape.data(),
                   .bytes = bytes,
                   .dimensions = tensor.dimensionPointers.data(),
                   .is_state = findState(program, port) != nullptr ? 1 : 0});
  return tensor;
}

void ProgramDescription::finish(std::size_t inputs) {
  for (const tw_tensor_info &tensor : infos)
    tensorPointers.push_back(&tensor);
  whole = {.input_count = inputs,
           .inputs = tensorPointers.data(),
           .output_count = infos.size() - inputs,
           .outputs = tensorPointers.data() + inputs};
}

Shapes readShapes(const tw_shape *shapes, std::size_t count) {
  Shapes given(count);
  for (std::size_t i = 0; i < count; ++i)
    if (const tw_shape &shape = required(shapes, "shapes")[i]; shape.rank > 0)
      std::copy_n(required(shape.extents, "extents"), shape.rank,
                  std::back_inserter(given[i]));
  return given;
}

} // namespace tilewright::api

// A program's tensors and shapes, between the runtime's types and the C API's.

#pragma once

#include "runtime/Package/ShapedProgram.h"
#include "runtime/include/tilewright.h"

namespace tilewright::api {

/// It points into the program. Moving it leaves what info() points to in place.
class ProgramDescription {
public:
  /// With -1 for each open dimension.
  explicit ProgramDescription(const format::ProgramT &program);
  /// With none open, but for those of late outputs before a run.
  ProgramDescription(const ShapedProgram &shaped, bool hasRun, bool hidesState);

  const tw_program_info &info() const { return whole; }

private:
  struct Tensor {
    Shape shape;
    std::vector<tw_dimension_info> dimensions;
    std::vector<const tw_dimension_info *> dimensionPointers;
  };

  Tensor &add(const format::ProgramT &program, const format::PortT &port,
              Shape shape, std::uint64_t bytes);
  void leaveOpen(Tensor &tensor, const format::ProgramT &program,
                 const format::PortT &port, std::size_t axis);
  void finish(std::size_t inputs);

  tw_program_info whole = {};
  /// The inputs, then the outputs.
  std::vector<std::unique_ptr<Tensor>> tensors;
  std::vector<tw_tensor_info> infos;
  std::vector<const tw_tensor_info *> tensorPointers;
};

/// Throws a usage Error for a null pointer.
Shapes readShapes(const tw_shape *shapes, std::size_t count);

} // namespace tilewright::api

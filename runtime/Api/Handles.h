// What lies behind the C API's handles that more than one of its files use.

#pragma once

#include "runtime/Execution/Model.h"
#include "runtime/include/tilewright.h"

struct tw_device {
  std::shared_ptr<const tilewright::Device> device;
  const tw_device_info *info = nullptr;
};

struct tw_model {
  std::shared_ptr<const tilewright::Model> model;
  /// Points into `model` and into the members below.
  tw_model_info info = {};
  /// The inputs, then the outputs.
  std::vector<tw_tensor_info> tensors;
  std::vector<const tw_tensor_info *> tensorPointers;
  std::string warnings;
};

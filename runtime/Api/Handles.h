// What lies behind the C API's handles that more than one of its files use.

#pragma once

#include "runtime/Api/Descriptions.h"
#include "runtime/Execution/ResidentTensor.h"
#include "runtime/include/tilewright.h"

#include <map>
#include <mutex>

struct tw_device {
  /// Opens each at most once, so that models which fall back alike share it.
  std::shared_ptr<const tilewright::Device>
  open(const tilewright::AvailableDevice &available) const;

  const tw_device_info *info = nullptr;
  bool isNamed = false;
  mutable std::mutex mutex;
  /// By address.
  mutable std::map<std::string, std::shared_ptr<const tilewright::Device>>
      opened;
};

struct tw_buffer {
  std::shared_ptr<tilewright::ResidentTensor> tensor;
};

namespace tilewright::api {

/// Valid until the process ends.
const tw_device_info *describe(const DeviceInfo &device);

} // namespace tilewright::api

struct tw_model {
  std::shared_ptr<const tilewright::Model> model;
  /// Points into `model` and into the members below.
  tw_model_info info = {};
  std::vector<tilewright::api::ProgramDescription> programs;
  std::vector<const tw_program_info *> programPointers;
  std::string warnings;
};

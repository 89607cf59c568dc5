// Orders the commands of an out-of-order queue. Consecutive commands that touch
// no common bytes, or only read them, make a wave. A wave's commands may run
// together, and each waits for the whole wave before.

#pragma once

#include "runtime/OpenCL/OpenCLDevice.h"

#include <algorithm>

namespace tilewright::opencl {

class Waves {
public:
  /// What the next command must wait for. Valid until the next call.
  std::span<const cl_event> admit(std::span<const Touch> touches) {
    if (current.size() == maxCommands ||
        std::ranges::find_first_of(touches, touched, conflict) !=
            touches.end()) {
      previous = std::exchange(current, {});
      touched.clear();
      awaited.resize(previous.size());
      std::ranges::transform(previous, awaited.begin(), &Handle<cl_event>::get);
    }
    touched.insert(touched.end(), touches.begin(), touches.end());
    return awaited;
  }

  /// Takes the event of the command that was admitted last.
  void add(Handle<cl_event> event) { current.push_back(std::move(event)); }

private:
  /// Each command of the next wave lists them all.
  static constexpr std::size_t maxCommands = 8;

  static bool conflict(const Touch &a, const Touch &b) {
    return (a.access == Access::Write || b.access == Access::Write) &&
           a.start.buffer == b.start.buffer &&
           a.start.offset < b.start.offset + b.bytes &&
           b.start.offset < a.start.offset + a.bytes;
  }

  std::vector<Handle<cl_event>> previous;
  std::vector<cl_event> awaited;
  std::vector<Handle<cl_event>> current;
  std::vector<Touch> touched;
};

} // namespace tilewright::opencl

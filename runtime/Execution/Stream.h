// Keeps a model's state on the device between the runs of one session. Its
// lists of shapes and tensors leave out the ports that are state.

#pragma once

#include "runtime/Execution/Session.h"

namespace tilewright {

class Stream {
public:
  /// `session` must be of `model`, and outlive the result.
  Stream(const std::shared_ptr<const Model> &model, Session &session);

  /// As a session's, with the state as it is now.
  void setShapes(const Shapes &shapes);
  void run(std::span<const std::span<const std::byte>> inputs,
           std::span<const std::span<std::byte>> outputs);

  /// The program's number for one of the other ports.
  std::size_t input(std::size_t index) const;
  std::size_t output(std::size_t index) const;

  void reset() { held.clear(); }
  /// Of the first cache, or zero.
  std::size_t length() const;
  void rewind(std::size_t length);
  void copy(const Stream &source);

private:
  std::uint64_t bytesOf(std::size_t state, const Shape &shape) const;
  /// Gives each state room for the run, and one that is empty its zeros.
  void prepare();

  const Model *model;
  Session *session;
  std::unique_ptr<Queue> queue;
  std::vector<std::size_t> otherInputs;
  std::vector<std::size_t> otherOutputs;
  /// Of the other inputs.
  Shapes given;
  /// For each state: its memory, and unless all are empty, its shape.
  std::vector<std::shared_ptr<ResidentTensor>> tensors;
  Shapes held;
};

} // namespace tilewright

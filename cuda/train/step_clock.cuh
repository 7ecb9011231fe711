#pragma once

#include "cuda/runtime/runtime.cuh"

namespace splatkiln::gpu {

// Times a sample of a run's steps on the device, without ever waiting for one.
class StepClock {
 public:
  absl::Status Reset() {
    state_ = State::kIdle;
    ASSIGN_OR_RETURN(began_, MakeEvent(cudaEventDefault));
    ASSIGN_OR_RETURN(ended_, MakeEvent(cudaEventDefault));
    return absl::OkStatus();
  }

  // The last step of a run is never ended.
  void BeginRun() {
    if (state_ == State::kBegun) state_ = State::kIdle;
  }

  absl::Status BeginStep(cudaStream_t stream) {
    if (state_ == State::kEnded && cudaEventQuery(ended_.get()) == cudaSuccess) {
      constexpr double kNewShare = 0.2;
      float milliseconds = 0;
      CUDA_TRY(cudaEventElapsedTime(&milliseconds, began_.get(), ended_.get()));
      seconds_ += (milliseconds / 1e3 - seconds_) * (seconds_ > 0 ? kNewShare : 1);
      state_ = State::kIdle;
    }
    if (state_ != State::kIdle) return absl::OkStatus();
    state_ = State::kBegun;
    return ToStatus(cudaEventRecord(began_.get(), stream));
  }

  absl::Status EndStep(cudaStream_t stream) {
    if (state_ != State::kBegun) return absl::OkStatus();
    state_ = State::kEnded;
    return ToStatus(cudaEventRecord(ended_.get(), stream));
  }

  double seconds() const { return seconds_; }  // A running mean. Zero until a step was timed.

 private:
  enum class State { kIdle, kBegun, kEnded };

  State state_ = State::kIdle;
  Event began_, ended_;
  double seconds_ = 0;
};

}  // namespace splatkiln::gpu

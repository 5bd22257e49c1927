// Taking and releasing the GIL, in a thread that may outlive the interpreter.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <thread>

namespace wm {

// At exit, Python before 3.14 ends a daemon thread that asks for the GIL by unwinding its stack,
// and through our frames that aborts the process. The thread sleeps instead, as it does from 3.14.
template <class Call>
auto sleeping_at_exit(Call call) {
  try {
    return call();
  } catch (const std::exception&) {
    throw;
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    sleeping_at_exit([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class HeldGil {
 public:
  HeldGil() = default;
  HeldGil(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = sleeping_at_exit(PyGILState_Ensure);
};

}  // namespace wm

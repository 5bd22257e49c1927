// The Python face of the core. Only the files in this folder know about Python.
#include "bindings/arrays.hpp"
#include "support/simd.hpp"
#include "support/thread_pool.hpp"

namespace wm {

void bind_cells(nb::module_&);
void bind_crammer_singer(nb::module_&);
void bind_classes(nb::module_&);
void bind_survey(nb::module_&);
void bind_kernels(nb::module_&);
void bind_lattice(nb::module_&);
void bind_relatives(nb::module_&);
void bind_shapley(nb::module_&);
void bind_shortcuts(nb::module_&);
void bind_solver(nb::module_&);
void bind_linear(nb::module_&);
void bind_convergence(nb::module_&);

namespace {

void raise_pending_signal() {
  HeldGil locked;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace
}  // namespace wm

// One more expansion turns WM_MODULE into its value before nanobind pastes it into names.
#define WM_DEFINE_MODULE(name, variable) NB_MODULE(name, variable)

WM_DEFINE_MODULE(WM_MODULE, module) {
  // Python frees nothing that a daemon thread can reach, which nanobind would report at exit.
  nb::set_leak_warnings(false);
  module.attr("vector_bytes") = wm::vector_bytes;
  nb::class_<wm::ThreadPool>(module, "ThreadPool")
      .def("__init__", [](wm::ThreadPool* pool, size_t threads) {
        new (pool) wm::ThreadPool(threads, wm::raise_pending_signal);
      });
  wm::bind_cells(module);
  wm::bind_crammer_singer(module);
  wm::bind_classes(module);
  wm::bind_survey(module);
  wm::bind_kernels(module);
  wm::bind_lattice(module);
  wm::bind_relatives(module);
  wm::bind_shapley(module);
  wm::bind_shortcuts(module);
  wm::bind_linear(module);
  wm::bind_convergence(module);
  wm::bind_solver(module);
}

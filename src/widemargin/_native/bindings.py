"""Names for annotations, which `bindings.pyi` types. Each build of the core has its own classes."""

Batch = ConvergenceMonitor = Core = Design = Formula = Gram = object
LinearStopping = RowGram = ThreadPool = object

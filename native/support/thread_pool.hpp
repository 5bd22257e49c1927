// Threads and interruption.
//
// A ThreadPool belongs to one fit or prediction and its threads end with it, so nothing is shared
// between concurrent fits or inherited by a forked child.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "support/memory.hpp"

namespace wm {

class ThreadPool;

// The threads that a caller may use: the whole pool at the top, and only its own inside a task.
class Workers {
 public:
  using Task = std::function<void(size_t, Workers&)>;

  size_t threads() const { return threads_; }
  // Distinct among tasks that run at the same time, and less than the pool's threads.
  size_t thread_id() const { return thread_id_; }
  Workers at_most(size_t threads) const;

  // Runs task(i, workers) for each i < count in any order, and rethrows the first exception.
  void for_each(size_t count, const Task& task);

  // Cuts [0, count) into stretches that are worth a thread, given the cycles that one item takes.
  // A thread starts on the same share each time, which its cache may still hold.
  void for_ranges(size_t count, double item_cycles,
                  const std::function<void(size_t first, size_t last, Workers&)>& task);

  // Throws if the user has interrupted or another task has failed. Long loops must call it.
  void checkpoint();

 private:
  friend class ThreadPool;
  Workers(ThreadPool& pool, size_t thread_id, size_t threads)
      : pool_(&pool), thread_id_(thread_id), threads_(threads) {}

  ThreadPool* pool_;
  size_t thread_id_, threads_;
};

class ThreadPool {
 public:
  // `poll` throws to interrupt. Only the thread that called workers() calls it.
  ThreadPool(size_t threads, std::function<void()> poll);
  ~ThreadPool();
  Workers workers() { return Workers(*this, 0, threads_); }

 private:
  friend class Workers;
  using Clock = std::chrono::steady_clock;

  // Of n threads, thread t has tasks t, t + n, t + 2n and so on. Then it steals the others'.
  struct alignas(128) Queue {
    std::atomic<size_t> next = 0;
  };

  void share(size_t count, size_t threads, const Workers::Task& task);
  bool has_spawned() const { return !helpers_.empty(); }
  void spawn(size_t threads);
  void serve(size_t thread_id);
  void drain(size_t thread_id, size_t sharers);
  void fail();
  void poll_if_due();

  size_t threads_;
  std::function<void()> poll_;
  Clock::time_point polled_ = Clock::now();
  std::vector<std::thread> helpers_;

  std::mutex mutex_;
  std::condition_variable posted_;
  std::atomic<size_t> postings_ = 0, busy_ = 0;
  std::vector<Queue> queues_;
  std::atomic<bool> failed_ = false;
  const Workers::Task* task_ = nullptr;
  size_t count_ = 0, sharers_ = 0;
  bool closing_ = false;
  std::exception_ptr failure_;
};

// One thread, for short work that is given no pool.
struct Alone {
  ThreadPool pool{1, [] {}};
  Workers workers = pool.workers();
};

}  // namespace wm

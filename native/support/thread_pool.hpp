// Threads and interruption.
//
// A Team belongs to one fit or prediction and its threads end with it, so nothing is shared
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

// What one thread holds of its team: all of it at the top, only itself inside a task.
class Workers {
 public:
  using Task = std::function<void(size_t, Workers&)>;

  size_t threads() const { return threads_; }
  // Distinct among tasks that run at the same time, and less than the top crew's threads().
  size_t seat() const { return seat_; }
  Workers at_most(size_t threads) const;

  // Runs task(i, crew) for each i < count in any order, and rethrows the first exception.
  void for_each(size_t count, const Task& task);

  // Cuts [0, count) into stretches that are worth a thread, given the cycles that one item takes.
  // A thread starts on the same share each time, which its cache may still hold.
  void for_ranges(size_t count, double item_cycles,
                  const std::function<void(size_t first, size_t last, Workers&)>& task);

  // Throws if the user has interrupted or another task has failed. Long loops must call it.
  void checkpoint();

 private:
  friend class ThreadPool;
  Workers(ThreadPool& pool, size_t seat, size_t threads)
      : pool_(&pool), seat_(seat), threads_(threads) {}

  ThreadPool* pool_;
  size_t seat_, threads_;
};

class ThreadPool {
 public:
  // `poll` throws to interrupt. Only the thread that holds the top crew calls it.
  ThreadPool(size_t threads, std::function<void()> poll);
  ~ThreadPool();
  Workers workers() { return Workers(*this, 0, threads_); }

 private:
  friend class Workers;
  using Clock = std::chrono::steady_clock;

  // Seat s is dealt tasks s, s + seats, s + 2 seats and so on. When those are gone, it takes
  // others'.
  struct alignas(128) Hand {
    std::atomic<size_t> next = 0;
  };

  void share(size_t count, size_t threads, const Workers::Task& task);
  bool has_hired() const { return !helpers_.empty(); }
  void hire(size_t threads);
  void serve(size_t seat);
  void drain(size_t seat, size_t seats);
  void fail();
  void poll_if_due();

  size_t threads_;
  std::function<void()> poll_;
  Clock::time_point polled_ = Clock::now();
  std::vector<std::thread> helpers_;

  std::mutex mutex_;
  std::condition_variable posted_;
  std::atomic<size_t> postings_ = 0, busy_ = 0;
  std::vector<Hand> hands_;
  std::atomic<bool> failed_ = false;
  const Workers::Task* task_ = nullptr;
  size_t count_ = 0, seats_ = 0;
  bool closing_ = false;
  std::exception_ptr failure_;
};

// A crew of one, for short work that is given none.
struct Alone {
  ThreadPool pool{1, [] {}};
  Workers workers = pool.workers();
};

}  // namespace wm

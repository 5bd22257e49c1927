#include "support/thread_pool.hpp"

#include <algorithm>
#include <system_error>

namespace wm {
namespace {

using namespace std::chrono_literals;

// Rounds follow one another closely, and waking a sleeping thread costs as much as a small one.
constexpr auto spin_time = 2ms;
constexpr auto poll_interval = 40ms;
constexpr double least_task_cycles = 15e3;
// Starting a thread and ending it cost about as much as sharing this out saves.
constexpr double spawn_cycles = 500e3;
constexpr size_t tasks_per_thread = 12;

// Unwinds a task whose result is no longer wanted.
struct Abandoned {};

}  // namespace

Workers Workers::at_most(size_t threads) const {
  return Workers(*pool_, thread_id_, std::clamp<size_t>(threads, 1, threads_));
}

void Workers::for_each(size_t count, const Task& task) {
  if (threads_ > 1 && count > 1) return pool_->share(count, std::min(threads_, count), task);
  for (size_t i = 0; i < count; ++i) {
    checkpoint();
    task(i, *this);
  }
}

void Workers::for_ranges(size_t count, double item_cycles,
                         const std::function<void(size_t, size_t, Workers&)>& task) {
  const auto worthwhile = static_cast<size_t>(double(count) * item_cycles / least_task_cycles);
  const bool shares =
      threads_ > 1 && (double(count) * item_cycles > spawn_cycles || pool_->has_spawned());
  const size_t most_parts = std::min(count, std::max<size_t>(worthwhile, 1));
  if (most_parts == 0) return;
  const size_t sharers = shares ? std::min(threads_, most_parts) : 1;
  const size_t turns = sharers > 1 ? std::min(tasks_per_thread, most_parts / sharers) : 1;
  // A share's stretches get ever shorter, so that no thread waits long for the last.
  const auto edge = [&](size_t thread_id, size_t turn) {
    const size_t start = count * thread_id / sharers, end = count * (thread_id + 1) / sharers;
    return end - (end - start) * (turns - turn) * (turns - turn) / (turns * turns);
  };
  for_each(sharers * turns, [&](size_t part, Workers& workers) {
    const size_t first = edge(part % sharers, part / sharers);
    const size_t last = edge(part % sharers, part / sharers + 1);
    if (first < last) task(first, last, workers);
  });
}

void Workers::checkpoint() {
  if (pool_->failed_.load(std::memory_order_relaxed)) throw Abandoned{};
  if (thread_id_ == 0) pool_->poll_if_due();
}

ThreadPool::ThreadPool(size_t threads, std::function<void()> poll)
    : threads_(std::max<size_t>(threads, 1)), poll_(std::move(poll)) {}

ThreadPool::~ThreadPool() {
  {
    std::lock_guard lock(mutex_);
    closing_ = true;
    ++postings_;
  }
  posted_.notify_all();
  for (auto& helper : helpers_) helper.join();
}

void ThreadPool::share(size_t count, size_t threads, const Workers::Task& task) {
  spawn(threads);
  {
    std::lock_guard lock(mutex_);
    task_ = &task;
    count_ = count;
    sharers_ = threads;
    if (queues_.size() < threads) queues_ = std::vector<Queue>(threads);
    for (size_t thread_id = 0; thread_id < threads; ++thread_id)
      queues_[thread_id].next = thread_id;
    ++postings_;
  }
  posted_.notify_all();
  drain(0, threads);
  {
    // Helpers that wake from now on stay out, so only those at work are awaited.
    std::lock_guard lock(mutex_);
    sharers_ = 0;
  }
  for (const auto started = Clock::now(); busy_ > 0;) {
    if (Clock::now() - started < spin_time) {
      std::this_thread::yield();
      continue;
    }
    std::this_thread::sleep_for(100us);
    try {
      if (!failed_) poll_if_due();
    } catch (...) {
      fail();
    }
  }
  if (failed_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::spawn(size_t threads) {
  try {
    while (helpers_.size() + 1 < threads) {
      helpers_.emplace_back(&ThreadPool::serve, this, helpers_.size() + 1);
    }
  } catch (const std::system_error&) {
    // The system allows no more threads, and fewer give the same result.
  }
}

void ThreadPool::serve(size_t thread_id) {
  for (size_t seen = 0, sharers = 0;;) {
    for (const auto idle = Clock::now(); postings_ == seen && Clock::now() - idle < spin_time;) {
      std::this_thread::yield();
    }
    {
      std::unique_lock lock(mutex_);
      posted_.wait(lock, [&] { return postings_ != seen; });
      seen = postings_;
      if (closing_) return;
      sharers = sharers_;
      if (thread_id >= sharers) continue;
      ++busy_;
    }
    drain(thread_id, sharers);
    --busy_;
  }
}

void ThreadPool::drain(size_t thread_id, size_t sharers) {
  Workers alone(*this, thread_id, 1);
  try {
    for (size_t turn = 0; turn < sharers; ++turn) {
      std::atomic<size_t>& next = queues_[(thread_id + turn) % sharers].next;
      for (size_t i; next < count_ && (i = next.fetch_add(sharers)) < count_;) {
        alone.checkpoint();
        (*task_)(i, alone);
      }
    }
  } catch (...) {
    fail();
  }
}

void ThreadPool::fail() {
  std::lock_guard lock(mutex_);
  if (!failed_.exchange(true)) failure_ = std::current_exception();
}

void ThreadPool::poll_if_due() {
  const auto now = Clock::now();
  if (now - polled_ < poll_interval) return;
  polled_ = now;
  poll_();
}

}  // namespace wm

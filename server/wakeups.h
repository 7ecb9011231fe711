#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <string>
#include <unordered_map>

#include "absl/time/time.h"

namespace splatkiln {

// Threads that wait under a key. Waking never blocks on them, and wakes merge.
class Wakeups {
 public:
  // Make it before looking at the state that it waits on, so that no change slips between.
  class Waiter {
   public:
    Waiter(Wakeups& wakeups, std::string key);
    Waiter(const Waiter&) = delete;
    Waiter& operator=(const Waiter&) = delete;
    // Passes a wake that was not used on to the next waiter.
    ~Waiter();

    // Returns whether it is woken. It stays so until Rearm.
    bool Wait(absl::Duration timeout);
    void Rearm();

   private:
    friend class Wakeups;

    Wakeups& wakeups_;
    const std::string key_;
    std::list<Waiter*>::iterator place_;
    std::condition_variable signal_;
    bool woken_ = false;
  };

  void WakeAll(const std::string& key);
  // Wakes the longest sleeper of each key.
  void WakeOneOfEach();
  bool HasWaiter(const std::string& key);

  // From now on nobody waits.
  void Close();
  bool closed();

 private:
  static void WakeOne(const std::list<Waiter*>& waiters);

  std::mutex mutex_;
  std::unordered_map<std::string, std::list<Waiter*>> waiters_;
  bool closed_ = false;
};

}  // namespace splatkiln

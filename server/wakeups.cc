#include "server/wakeups.h"

#include <algorithm>
#include <utility>

namespace splatkiln {

Wakeups::Waiter::Waiter(Wakeups& wakeups, std::string key)
    : wakeups_(wakeups), key_(std::move(key)) {
  const std::lock_guard lock(wakeups_.mutex_);
  std::list<Waiter*>& waiters = wakeups_.waiters_[key_];
  place_ = waiters.insert(waiters.end(), this);
}

Wakeups::Waiter::~Waiter() {
  const std::lock_guard lock(wakeups_.mutex_);
  std::list<Waiter*>& waiters = wakeups_.waiters_[key_];
  waiters.erase(place_);
  if (woken_) WakeOne(waiters);
  if (waiters.empty()) wakeups_.waiters_.erase(key_);
}

bool Wakeups::Waiter::Wait(absl::Duration timeout) {
  std::unique_lock lock(wakeups_.mutex_);
  return signal_.wait_for(lock, absl::ToChronoMicroseconds(timeout),
                          [&] { return woken_ || wakeups_.closed_; });
}

void Wakeups::Waiter::Rearm() {
  const std::lock_guard lock(wakeups_.mutex_);
  woken_ = false;
}

void Wakeups::WakeOne(const std::list<Waiter*>& waiters) {
  const auto sleeper = std::find_if(waiters.begin(), waiters.end(),
                                    [](const Waiter* waiter) { return !waiter->woken_; });
  if (sleeper == waiters.end()) return;
  (*sleeper)->woken_ = true;
  (*sleeper)->signal_.notify_one();
}

void Wakeups::WakeAll(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = waiters_.find(key);
  if (found == waiters_.end()) return;
  for (Waiter* waiter : found->second) {
    waiter->woken_ = true;
    waiter->signal_.notify_one();
  }
}

void Wakeups::WakeOneOfEach() {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, waiters] : waiters_) WakeOne(waiters);
}

bool Wakeups::HasWaiter(const std::string& key) {
  const std::lock_guard lock(mutex_);
  return waiters_.contains(key);
}

void Wakeups::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (const auto& [key, waiters] : waiters_) {
    for (Waiter* waiter : waiters) waiter->signal_.notify_one();
  }
}

bool Wakeups::closed() {
  const std::lock_guard lock(mutex_);
  return closed_;
}

}  // namespace splatkiln

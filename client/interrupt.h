#pragma once

#include <functional>
#include <list>

namespace splatkiln {

// Makes Ctrl-C run the living OnInterrupts, newest first, and then end the process.
void HandleInterrupts();

// While the actions run, the main thread stops at the end of any OnInterrupt's scope. So what an
// action uses stays alive if it was declared before the OnInterrupt.
class OnInterrupt {
 public:
  explicit OnInterrupt(std::function<void()> action);
  OnInterrupt(const OnInterrupt&) = delete;
  OnInterrupt& operator=(const OnInterrupt&) = delete;
  ~OnInterrupt();

 private:
  std::list<std::function<void()>>::iterator place_;
};

}  // namespace splatkiln

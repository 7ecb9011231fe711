// Raw bytes of files. Every format here is little-endian, as are the machines.
#pragma once

#include <bit>
#include <cstddef>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

namespace splatkiln {

static_assert(std::endian::native == std::endian::little);

template <typename T>
T LoadBytes(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// Returns the address after the value.
template <typename T>
char* StoreBytes(char* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
  return to + sizeof value;
}

template <typename T>
void AppendBytes(std::string& to, const T& value) {
  to.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// Memory that is not cleared, so that the threads which fill it also share its page faults.
class Bytes {
 public:
  explicit Bytes(size_t size = 0) : data_(static_cast<char*>(::operator new(size))), size_(size) {}

  char* data() { return data_.get(); }
  size_t size() const { return size_; }
  std::string_view view() const { return {data_.get(), size_}; }

 private:
  struct Free {
    void operator()(char* data) const { ::operator delete(data); }
  };
  std::unique_ptr<char, Free> data_;
  size_t size_;
};

}  // namespace splatkiln
